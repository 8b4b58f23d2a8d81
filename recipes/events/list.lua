-- Reads a slice of a page of events.
-- KEYS: as in stream.lua
-- ARGV: the first id or '', how many to read, payload bytes to stop at, the size of the largest payload
-- Returns: no event | ok, events trimmed from the first id on, the next event's id or '', then each id and payload
local int = include('store/numbers.lua')
local stream, entry_payload, trimmed_from = include('stream.lua')
local from, events_left, bytes_left, max_payload = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])

local missed = from == '' and 0 or trimmed_from(from)
if not missed then
  return {'no event'}
end
local reply = {'ok', missed, ''}
repeat
  -- However large the events are, this reads only one past the last that is wanted.
  local count = math.min(events_left, math.ceil(bytes_left / max_payload)) + 1
  local entries = redis.call('XRANGE', stream, from == '' and '-' or from, '+', 'COUNT', int(count))
  for _, entry in ipairs(entries) do
    local id, payload = entry[1], entry_payload(entry)
    if events_left == 0 or bytes_left <= 0 then
      reply[3] = id
      return reply
    end
    reply[#reply + 1] = id
    reply[#reply + 1] = payload
    from, events_left, bytes_left = '(' .. id, events_left - 1, bytes_left - #payload
  end
until #entries < count
return reply
