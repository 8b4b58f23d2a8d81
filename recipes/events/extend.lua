-- ARGV: group, id, attempt, consumer
-- Nobody else can be given a trimmed event, so its holder may as well finish.
if not trimmed(ARGV[2]) then
  local claim, current = presented_claim()
  if not current then
    return {'lost'}
  end
  assign(claim.id, claim.consumer, claim.attempt, now)
end
return {'ok', group.ttl}
