-- ARGV: group, id, attempt, consumer
local claim, current = presented_claim()
if not current then
  return {'lost'}
end
redis.call('XACK', stream, group.name, claim.id)
let_go(claim.consumer)
wake(claim.consumer)
return remember({'ok'})
