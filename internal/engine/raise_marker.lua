-- Closes a pipeline by raising the count in the marker that check_marker.lua describes. Redis saves and replicates writes
-- in order, so a copy that lacks any of this pipeline's writes has a lower count. This is also the write that the
-- pipeline's WAIT waits for, and the one that a replica refuses.
-- KEYS: marker
-- Returns: the new count, or 0 if the marker has gone since the pipeline began
local allow_writes_when_full = include('store/memory.lua')
local int = include('store/numbers.lua')

local marker_key = KEYS[1]
local count, rest = string.match(redis.call('GET', marker_key) or '', '^(%d+)( .*)')
if not count then
  return 0
end
allow_writes_when_full(marker_key)
redis.call('SET', marker_key, int(count + 1) .. rest)
return count + 1
