-- ARGV: payload, the length cap or 0 to keep it, the cap of a new stream
local cap = ARGV[2] ~= '0' and ARGV[2] or redis.call('HGET', meta, 'cap') or ARGV[3]
-- A lowered cap is reached in steps, so that Redis never stalls.
local keep = math.max(tonumber(cap), length + 1 - 1000)
local id = int(math.max(now, tonumber(string.match(last_id, '^%d+')))) .. '-' .. int(last + 1)
redis.call('XADD', stream, 'MAXLEN', int(keep), id, 'p', ARGV[1])
redis.call('HSET', meta, 'last', id, 'cap', cap)
wake_consumers()
return remember({'ok', id})
