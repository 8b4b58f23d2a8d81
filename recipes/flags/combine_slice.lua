-- Writes one slice of a large combination to its target. A repeat does no harm: see inPlace in combine.go.
-- Once any attempt of the call has finished, its receipt keeps a late slice from undoing what was set since.
-- KEYS: as in combination.lua, then as in target.lua
-- ARGV: as in combination.lua, then as in target.lua
-- Returns: ok, how many users the slice has | gone | the answer of a call that has finished
include('store/receipt.lua')
local int = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')
local offset, combine = include('combination.lua')
local open_target = include('target.lua')
local target = open_target(#KEYS - 2, 5) -- The last key is the receipt's.

if target.steps() == 0 then
  return {'gone'}
end
allow_writes_when_full(target.key)
local count, bytes = combine(true)
-- Where the target is all zeros, an empty slice need not be written.
if count > 0 or redis.call('BITCOUNT', target.key, int(offset), int(offset + math.max(#bytes - 1, 0))) > 0 then
  redis.call('SETRANGE', target.key, int(offset), bytes)
end
target.record(int(offset))
return {'ok', count}
