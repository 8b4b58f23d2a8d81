-- Replaces a bitmap with a combination of bitmaps, which may include itself.
-- KEYS: as in combination.lua, then the destination
-- ARGV: as in combination.lua, then the destination's TTL in ms or 0
-- Returns: ok, how many users it has
local remember = include('store/receipt.lua')
local scratch, combine = include('combination.lua')
local destination, ttl_ms = KEYS[#KEYS - 1], ARGV[3] -- The last key is the receipt's.

local count = combine()
if count == 0 then
  redis.call('DEL', destination)
else
  redis.call('BITOP', 'OR', destination, scratch)
  if ttl_ms ~= '0' then
    redis.call('PEXPIRE', destination, ttl_ms)
  end
end
redis.call('DEL', scratch)
return remember({'ok', count})
