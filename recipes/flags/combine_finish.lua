-- Ends a large combination whose slices have all been written. A draft replaces the destination in this one step.
-- KEYS: target (see combine_begin.lua), destination
-- ARGV: how many users the slices had, the destination's TTL in ms or 0
-- Returns: ok, that count | gone
local remember = include('store/receipt.lua')
local allow_writes_when_full = include('store/memory.lua')
local target, destination, count, ttl_ms = KEYS[1], KEYS[2], tonumber(ARGV[1]), ARGV[2]

local is_draft = target ~= destination
if is_draft and redis.call('EXISTS', target) == 0 then
  return {'gone'}
end
allow_writes_when_full(target)
-- Somebody may have set a bit in the destination after its slice was written.
if count == 0 and (is_draft or redis.call('BITCOUNT', destination) == 0) then
  redis.call('DEL', destination, target)
  return remember({'ok', 0})
end
if ttl_ms == '0' then
  redis.call('PERSIST', target)
else
  redis.call('PEXPIRE', target, ttl_ms)
end
if is_draft then
  redis.call('RENAME', target, destination)
end
return remember({'ok', count})
