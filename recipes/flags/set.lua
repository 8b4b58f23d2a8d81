-- Makes or changes a flag. A flag can be a kill switch, so this works when Redis is full. The limit on flags bounds
-- what it can add.
-- KEYS: as in receipts.lua
-- ARGV: name, basis points, max flags
-- Returns: ok, the flag as it is stored | full
local remember_change = include('receipts.lua')
local now, now_us = include('store/clock.lua')
local int = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')
local flags, count_flags, announce_change = include('flags.lua')
local name, basis_points, max_flags = ARGV[1], ARGV[2], tonumber(ARGV[3])

if redis.call('HEXISTS', flags, name) == 0 and count_flags() >= max_flags then
  return {'full'}
end
local flag = basis_points .. ':' .. int(now)
allow_writes_when_full(flags)
redis.call('HSET', flags, name, flag)
announce_change(now_us)
return remember_change({'ok', flag})
