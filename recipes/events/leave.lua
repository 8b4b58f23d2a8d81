-- Gives a consumer's claims back to its group, without counting their attempts.
-- KEYS: as in group.lua, then the consumer's tombstone
-- ARGV: group, consumer, the most claims that it can have, the tombstone's TTL in ms
-- Returns: ok | no group
local is_trimmed, wake_consumers = include('stream.lua')
local find_claims, delete_consumer_if_idle, drop_as_missed = include('group.lua')
local offer_again = include('attempts.lua')
local tombstone, consumer, max_claims, tombstone_ms = KEYS[4], ARGV[2], ARGV[3], ARGV[4]

-- The consumer's Consume call may still be running. Without the tombstone, it would claim the same events again.
redis.call('SET', tombstone, '', 'PX', tombstone_ms)
local claims = find_claims('-', '+', max_claims, consumer)
for _, claim in ipairs(claims) do
  if is_trimmed(claim.id) then
    drop_as_missed(claim)
  else
    offer_again(claim.id, claim.attempt - 1, 0)
  end
end
if #claims > 0 then
  delete_consumer_if_idle(consumer)
  wake_consumers()
end
return {'ok'}
