-- Says in one partition that an instance bridges this namespace. acquire.lua refuses every caller whose instance has
-- another prefix, or none.
-- KEYS: bridges: prefixes, scored by their expiry
-- ARGV: prefix, ttl
local expires = int(now + tonumber(ARGV[2]))
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', '(' .. int(now))
redis.call('ZADD', KEYS[1], expires, ARGV[1])
redis.call('PEXPIREAT', KEYS[1], expires)
return {'ok'}
