-- Appends an event, and trims the stream to its cap.
-- KEYS: as in stream.lua
-- ARGV: payload, the length cap or 0 to keep it, the cap of a new stream
-- Returns: no room | ok, the event's id, and perhaps a group whose dead letters kept the stream above its cap
local remember = include('store/receipt.lua')
local no_room = include('store/reserve.lua')
local too_large = include('store/allowance.lua')
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local need_room = include('store/memory.lua')
local stream, state, length, last_id, first_sequence, last_sequence, load_group, wake_consumers = include('stream.lua')
local cost_of_groups, backlogs = include('backlogs.lua')
local EVENTS_PER_ROUND, shorten = include('shorten.lua')
local payload, new_cap, default_cap = ARGV[1], ARGV[2], ARGV[3]
-- A lowered cap is reached in steps, so that Redis never stalls. To trim an event costs at most what reading 2 KiB does.
local MAX_TRIMMED, COST_OF_TRIMMING = 1000, 2048

-- Finds the group with the lowest pin, and brings the stream's own up to that.
local function first_pinned_group()
  local first
  for name in pairs(backlogs()) do
    local group = load_group(name)
    if group.pin_from > 0 and (not first or group.pin_from < first.pin_from) then
      first = group
    end
  end
  need_room(state)
  if first then
    redis.call('HSET', state, 'pin', int(first.pin_from))
  else
    redis.call('HDEL', state, 'pin')
  end
  return first
end

local cap = new_cap ~= '0' and new_cap or redis.call('HGET', state, 'cap') or default_cap
local excess = math.min(math.max(length + 1 - tonumber(cap), 0), MAX_TRIMMED)
local pin = excess > 0 and tonumber(redis.call('HGET', state, 'pin') or '')
local reaches_pin = pin and pin < first_sequence + excess
local refusal = too_large(excess * COST_OF_TRIMMING + (reaches_pin and 2 * cost_of_groups() or 0)) or no_room()
if refusal then
  return refusal
end

local last_published = tonumber(string.match(last_id, '^%d+'))
local id = int(math.max(now, last_published)) .. '-' .. int(last_sequence + 1)
local reply = {'ok', id}
local pinned = reaches_pin and first_pinned_group()
if pinned and pinned.pin_from < first_sequence + excess then
  excess, reply[3] = math.max(pinned.pin_from - first_sequence, 0), pinned.name
end
local first_round = math.min(excess, EVENTS_PER_ROUND)
redis.call('XADD', stream, 'MAXLEN', int(length + 1 - first_round), id, 'p', payload)
shorten(redis.pcall, length + 1 - first_round, excess - first_round) -- If an ACL denies XTRIM, the steps are smaller.
redis.call('HSET', state, 'last', id, 'cap', cap)
wake_consumers()
return remember(reply)
