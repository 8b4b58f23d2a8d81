-- Records in one partition that an instance bridges this namespace. While the record lasts, acquire.lua refuses every
-- caller whose instance has another prefix, or none.
-- KEYS: bridges, a sorted set of prefixes by expiry
-- ARGV: prefix, ttl in ms
-- Returns: ok
local now = include('store/clock.lua')
local int = include('store/numbers.lua')

local bridges_key, prefix, ttl = KEYS[1], ARGV[1], tonumber(ARGV[2])

redis.call('ZREMRANGEBYSCORE', bridges_key, '-inf', '(' .. int(now))
redis.call('ZADD', bridges_key, int(now + ttl), prefix)
redis.call('PEXPIREAT', bridges_key, int(now + ttl))
return {'ok'}
