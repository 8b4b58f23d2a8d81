-- For a script whose cost depends on what is stored. Such a record is nearly always small, so the call is first sent as
-- a cheap one, in a pipeline with hundreds of others. If the script finds more than it was allowed, it stops. Store.Run
-- then sets memory aside for the reply, and sends the call again as the large one that it is.
--
-- Store.Run adds one argument, which this file takes off again: the bytes that the script may read or return.
local allowance = tonumber(table.remove(ARGV))

-- Gives the reply that the script must return if it needs more bytes than its allowance, and otherwise nil. Ask before
-- reading them, and before any change that a second run would not expect.
local function too_large(bytes)
  if bytes > allowance then
    return {'too large', bytes}
  end
end

-- Reads a string from an offset on, with one command if it is within the allowance. If it is not, this gives nil and the
-- reply that the script must return. A key that is absent reads as ''.
local function read_within_allowance(key, offset)
  local text = redis.call('GETRANGE', key, offset, string.format('%d', offset + allowance))
  if #text > allowance then
    return nil, {'too large', redis.call('STRLEN', key)}
  end
  return text
end

export(allowance, too_large, read_within_allowance)
