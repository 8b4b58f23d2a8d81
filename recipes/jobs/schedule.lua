-- Adds a job. A duplicate is remembered too, or a late copy of its request could add it once the first job is done.
-- ARGV: id, payload, the most attempts, delay in ms, time in microseconds or 0, the longest delay in ms
local id = ARGV[1]
local due = math.max(now_us + tonumber(ARGV[4]) * 1000, tonumber(ARGV[5]))
if due > now_us + tonumber(ARGV[6]) * 1000 then
  return {'far'}
end
if load(id) then
  return remember({'duplicate'})
end
redis.call('HSET', records, 'p' .. id, ARGV[2])
place({id = id, attempts = 0, most = tonumber(ARGV[3]), claim = NO_CLAIM, reason = ''}, due)
return remember({'ok'})
