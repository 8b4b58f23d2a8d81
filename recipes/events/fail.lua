-- ARGV: group, id, attempt, consumer, backoff in ms or -1, reason, whether it dies whatever attempts are left
local claim, current = presented_claim()
if not current then
  return {'lost'}
end
local status = 'ok'
if trimmed(claim.id) then
  miss(claim)
elseif ARGV[7] == '1' or claim.attempt >= group.max_attempts then
  bury(claim, ARGV[6])
  status = 'dead'
else
  offer(claim.id, claim.attempt, ARGV[5] == '-1' and 1000 * 2 ^ math.min(claim.attempt - 1, 20) or tonumber(ARGV[5]))
  if ARGV[5] == '0' then
    wake_consumers()
  end
end
let_go(claim.consumer)
wake(claim.consumer)
return remember({status})
