-- Counts a member once.
-- KEYS: members
-- ARGV: member, ttl or 0
-- Returns: members count 1-if-added
local added = redis.call('SADD', KEYS[1], ARGV[1])
local count = redis.call('SCARD', KEYS[1])
if added == 1 and count == 1 and ARGV[2] ~= '0' then
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
end
return remember({'members', count, added})
