-- Stores an entry, and ends any claim to fill it.
-- KEYS: entry
-- ARGV: kind, version, TTL in ms, stale TTL in ms, value
-- Returns: ok
local remember = include('store/receipt.lua')
local no_room = include('store/reserve.lua')
local NO_CLAIM, load_entry = include('entry.lua')
local replace = include('replace.lua')
local kind, version, ttl_ms, stale_ms, value = unpack(ARGV)

local refusal = no_room()
if refusal then
  return refusal
end
replace(load_entry(), NO_CLAIM, kind, version, ttl_ms, stale_ms, value)
return remember({'ok'})
