-- Estimates the size of a union. PFCOUNT could take all the days, but the embedded store would add up their counts.
-- KEYS: scratch, days...
-- Returns: ok, the estimate
-- The scratch key never outlives the script, so a Cluster does not start it while the slot moves.
local allow_writes_when_full = include('store/memory.lua')
local scratch = KEYS[1]

allow_writes_when_full(scratch)
redis.call('PFMERGE', scratch, unpack(KEYS, 2))
local count = redis.call('PFCOUNT', scratch)
redis.call('DEL', scratch)
return {'ok', count}
