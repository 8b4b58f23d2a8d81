-- Stops counting a member.
-- KEYS: members
-- ARGV: member
-- Returns: members count 1-if-removed
local count = redis.call('SCARD', KEYS[1])
local removed = redis.call('SREM', KEYS[1], ARGV[1])
return remember({'members', count - removed, removed})
