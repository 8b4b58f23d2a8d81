-- Counts the union. PFCOUNT could take all the days, but the embedded store would then add up their counts.
-- KEYS: scratch, days...
-- The scratch key never outlives the script, so this does not run while the slot moves.
local scratch = KEYS[1]
keep_working(scratch)
redis.call('PFMERGE', unpack(KEYS))
local count = redis.call('PFCOUNT', scratch)
redis.call('DEL', scratch)
return {'ok', count}
