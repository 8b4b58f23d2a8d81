-- Extends or deletes a key that bsm/redislock took. The library cannot do that here: it has no handle on a lock that
-- another process took, and Obtain with the same token would take a lapsed key afresh.
-- KEYS: the lock's key
-- ARGV: token, ttl in ms or 0 to delete
-- Returns: 1 if the key held the token, otherwise 0
if redis.call('GET', KEYS[1]) ~= ARGV[1] then
  return 0
end
if ARGV[2] == '0' then
  redis.call('DEL', KEYS[1])
else
  redis.call('PEXPIRE', KEYS[1], ARGV[2], 'GT')
end
return 1
