-- Gives back a consumer's claims, and their attempts.
-- KEYS: ..., the consumer's note of leaving
-- ARGV: group, consumer, the most claims that it can have, how long the note lasts in ms
-- The consumer's stream may not have ended yet, and without the note would claim the same events again.
redis.call('SET', KEYS[4], '', 'PX', ARGV[4])
local left = claims('-', '+', ARGV[3], ARGV[2])
for _, claim in ipairs(left) do
  if trimmed(claim.id) then
    miss(claim)
  else
    offer(claim.id, claim.attempt - 1, 0)
  end
end
if #left > 0 then
  let_go(ARGV[2])
  wake_consumers()
end
return {'ok'}
