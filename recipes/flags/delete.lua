-- KEYS: the namespace's flags
-- ARGV: name
keep_working(KEYS[1])
local deleted = redis.call('HDEL', KEYS[1], ARGV[1])
if deleted == 1 then
  announce()
  if redis.call('HLEN', KEYS[1]) == 1 then
    redis.call('DEL', KEYS[1])
  end
end
return remember({'ok', deleted})
