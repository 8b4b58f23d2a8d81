-- KEYS: the namespace's flags
-- ARGV: name, basis points, the most flags
-- This is a kill switch, so it works when memory is full. The limit on flags bounds what it can add.
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 and redis.call('HLEN', KEYS[1]) > tonumber(ARGV[3]) then
  return {'full'}
end
local flag = ARGV[2] .. ':' .. int(now)
keep_working(KEYS[1])
redis.call('HSET', KEYS[1], ARGV[1], flag)
announce()
return remember({'ok', flag})
