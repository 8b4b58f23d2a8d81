-- Stores a code in place of the last.
-- KEYS: code
-- ARGV: hash, sealed code, most attempts, ttl in ms, payload
-- Returns: issued sealed-code
local remember = include('store/receipt.lua')
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local encode_code = include('record.lua')

local code_key = KEYS[1]
local hash, sealed_code, max_attempts, ttl, payload = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]

redis.call('SET', code_key, encode_code(hash, max_attempts, ttl, payload), 'PXAT', int(now + ttl))
return remember({'issued', sealed_code})
