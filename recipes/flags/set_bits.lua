-- KEYS: bitmap
-- ARGV: 1 or 0, ttl in ms or 0, how many users, the users from highest to lowest (so the bitmap grows once)
local value = tonumber(ARGV[1])
if value == 1 then
  need_room(KEYS[1])
else
  keep_working(KEYS[1])
end
local changed = 0
for i = 4, 3 + tonumber(ARGV[3]) do
  -- Clearing a bit beyond the end would make the bitmap grow.
  if redis.call('GETBIT', KEYS[1], ARGV[i]) ~= value then
    redis.call('SETBIT', KEYS[1], ARGV[i], ARGV[1])
    changed = changed + 1
  end
end
if ARGV[2] ~= '0' then
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
end
return remember({'ok', changed})
