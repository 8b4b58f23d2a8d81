-- Deletes a flag, and the hash with its last one.
-- KEYS: as in receipts.lua
-- ARGV: name
-- Returns: ok, 1 if there was such a flag
local remember_change = include('receipts.lua')
local now_us = include('store/clock.lua')
local allow_writes_when_full = include('store/memory.lua')
local flags, count_flags, announce_change = include('flags.lua')
local name = ARGV[1]

allow_writes_when_full(flags)
local deleted = redis.call('HDEL', flags, name)
if deleted == 1 then
  announce_change(now_us)
  if count_flags() == 0 then
    redis.call('DEL', flags)
  end
end
return remember_change({'ok', deleted})
