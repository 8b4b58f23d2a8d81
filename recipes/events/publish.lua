-- Appends an event, and trims the stream to its cap.
-- KEYS: as in stream.lua
-- ARGV: payload, the length cap or 0 to keep it, the cap of a new stream
-- Returns: no room | ok, the event's id
local remember = include('store/receipt.lua')
local no_room = include('store/reserve.lua')
local too_large = include('store/allowance.lua')
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local stream, state, length, last_id, last_sequence, wake_consumers = include('stream.lua')
local EVENTS_PER_ROUND, shorten = include('shorten.lua')
local payload, new_cap, default_cap = ARGV[1], ARGV[2], ARGV[3]
-- A lowered cap is reached in steps, so that Redis never stalls. To trim an event costs at most what reading 2 KiB does.
local MAX_TRIMMED, COST_OF_TRIMMING = 1000, 2048

local cap = new_cap ~= '0' and new_cap or redis.call('HGET', state, 'cap') or default_cap
local excess = math.min(math.max(length + 1 - tonumber(cap), 0), MAX_TRIMMED)
local refusal = too_large(excess * COST_OF_TRIMMING) or no_room()
if refusal then
  return refusal
end

local last_published = tonumber(string.match(last_id, '^%d+'))
local id = int(math.max(now, last_published)) .. '-' .. int(last_sequence + 1)
local first_round = math.min(excess, EVENTS_PER_ROUND)
redis.call('XADD', stream, 'MAXLEN', int(length + 1 - first_round), id, 'p', payload)
shorten(redis.pcall, length + 1 - first_round, excess - first_round) -- If an ACL denies XTRIM, the steps are smaller.
redis.call('HSET', state, 'last', id, 'cap', cap)
wake_consumers()
return remember({'ok', id})
