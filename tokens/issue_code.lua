-- Stores a code in place of the last. It is one string:
--   1..43  hash of the code
--   44..46 most attempts
--   47..59 full TTL
--   then the payload
-- KEYS: code
-- ARGV: hash, sealed code, most attempts, ttl, payload
-- Returns: issued sealed-code
local ttl = tonumber(ARGV[4])
local record = ARGV[1] .. string.format('%03d%013d', tonumber(ARGV[3]), ttl) .. ARGV[5]
redis.call('SET', KEYS[1], record, 'PXAT', int(now + ttl))
return remember({'issued', ARGV[2]})
