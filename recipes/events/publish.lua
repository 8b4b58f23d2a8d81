-- Appends an event, and trims the stream to its cap.
-- KEYS: as in stream.lua
-- ARGV: payload, the length cap or 0 to keep it, the cap of a new stream
-- Returns: ok, the event's id
local remember = include('store/receipt.lua')
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local stream, state, length, last_id, last_sequence, wake_consumers = include('stream.lua')
local payload, new_cap, default_cap = ARGV[1], ARGV[2], ARGV[3]

local cap = new_cap ~= '0' and new_cap or redis.call('HGET', state, 'cap') or default_cap
-- A lowered cap is reached in steps of 1,000 events, so that Redis never stalls.
local keep = math.max(tonumber(cap), length + 1 - 1000)
local last_published = tonumber(string.match(last_id, '^%d+'))
local id = int(math.max(now, last_published)) .. '-' .. int(last_sequence + 1)
redis.call('XADD', stream, 'MAXLEN', int(keep), id, 'p', payload)
redis.call('HSET', state, 'last', id, 'cap', cap)
wake_consumers()
return remember({'ok', id})
