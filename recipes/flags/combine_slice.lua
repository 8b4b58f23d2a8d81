-- Writes one slice of a large combination to its target: see combine_begin.lua. The target can be a source, so a slice
-- must not be applied twice, and has a receipt of its own.
-- KEYS: as in combination.lua, then the target
-- ARGV: as in combination.lua, then the TTL of a draft in ms or 0
-- Returns: ok, how many users the slice has | gone
local remember = include('store/receipt.lua')
local int = include('store/numbers.lua')
local offset, combine = include('combination.lua')
local target, draft_ttl = KEYS[#KEYS - 1], ARGV[5] -- The last key is the receipt's.

if draft_ttl ~= '0' and redis.call('PEXPIRE', target, draft_ttl) == 0 then
  return {'gone'}
end
local count, bytes = combine(true)
-- Where the target is all zeros, or has been deleted, an empty slice need not be written.
if count > 0 or redis.call('BITCOUNT', target, int(offset), int(offset + math.max(#bytes - 1, 0))) > 0 then
  redis.call('SETRANGE', target, int(offset), bytes)
end
return remember({'ok', count})
