-- A name's day is one HyperLogLog, which expires with its retention.
-- KEYS: the day
-- ARGV: the day's number since 1970, whether that is a guess at today, retention in ms, members...
local day_ms = 86400000
local day, today = tonumber(ARGV[1]), math.floor(now / day_ms)
if ARGV[2] == '1' and day ~= today then
  return {'today', today}
elseif day > today + 1 then
  return {'future'}
end
local left = (day + 1) * day_ms + tonumber(ARGV[3]) - now
if left <= 0 then
  return {'past'}
end
redis.call('PFADD', KEYS[1], unpack(ARGV, 4))
if redis.call('PTTL', KEYS[1]) < left then
  redis.call('PEXPIREAT', KEYS[1], int(now + left))
end
return {'ok'}
