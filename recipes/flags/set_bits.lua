-- Sets or clears users' bits. Clearing works when Redis is full.
-- KEYS: bitmap
-- ARGV: 1 or 0, TTL in ms or 0, how many users, the users from highest to lowest (so that the bitmap grows once)
-- Returns: ok, how many bits changed
local remember = include('store/receipt.lua')
local need_room, allow_writes_when_full = include('store/memory.lua')
local bitmap, value, ttl_ms = KEYS[1], tonumber(ARGV[1]), ARGV[2]
local users = {unpack(ARGV, 4, 3 + tonumber(ARGV[3]))}

if value == 1 then
  need_room(bitmap)
else
  allow_writes_when_full(bitmap)
end
local changed = 0
for _, user in ipairs(users) do
  -- Clearing a bit beyond the end would make the bitmap grow, so only a bit that differs is written.
  if redis.call('GETBIT', bitmap, user) ~= value then
    redis.call('SETBIT', bitmap, user, value)
    changed = changed + 1
  end
end
if ttl_ms ~= '0' then
  redis.call('PEXPIRE', bitmap, ttl_ms)
end
return remember({'ok', changed})
