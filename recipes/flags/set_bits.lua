-- Sets or clears users' bits. Clearing works when Redis is full.
-- KEYS: bitmap
-- ARGV: 1 or 0, TTL in ms or 0, how many users, the users from highest to lowest (so that the bitmap grows once),
--   1 if an earlier run of this call has answered grown
-- Returns: ok, how many bits changed | grown
local remember, remember_if_room = include('store/receipt.lua')
local no_room = include('store/reserve.lua')
local recipe_has_room = include('store/room.lua')
local too_long = include('store/steps.lua')
local need_room, allow_writes_when_full = include('store/memory.lua')
local bitmap, value, ttl_ms = KEYS[1], tonumber(ARGV[1]), ARGV[2]
local users = {unpack(ARGV, 4, 3 + tonumber(ARGV[3]))}
local length = math.floor(tonumber(users[1]) / 8) + 1
local growth = value == 1 and length - redis.call('STRLEN', bitmap) or 0
-- A call that has been given its memory is not refused afterwards, or it would leave that behind.
local has_grown = ARGV[4 + #users] == '1' and growth <= 0

if value == 1 and not has_grown then
  -- One bit can make Redis allocate the whole bitmap, or move it, which takes about 5 ms for the largest.
  local BYTES_PER_STEP, LARGE_GROWTH, STEPS_PER_SCRIPT = 3072, 1024, 3000
  local steps = 2 * #users + (growth > LARGE_GROWTH and math.floor(length / BYTES_PER_STEP) or 0)
  local refusal = no_room()
  if growth > LARGE_GROWTH and not refusal then
    refusal = too_long(steps) or not recipe_has_room(growth) and {'no room'}
  end
  if refusal then
    return refusal
  end
  need_room(bitmap)
  if steps > STEPS_PER_SCRIPT then
    -- This run only adds zeros, which no reader can tell from nothing. The script is then sent again, and sets the bits.
    redis.call('SETBIT', bitmap, users[1], 0)
    if growth == length and ttl_ms ~= '0' then
      redis.call('PEXPIRE', bitmap, tonumber(ttl_ms) > 60000 and ttl_ms or '60000') -- It must last until that run.
    end
    return {'grown'}
  end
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
-- Clearing frees nothing, so it goes without a receipt where there is no room. A late repeat then clears the bits again,
-- even those that have been set since.
return (value == 1 and remember or remember_if_room)({'ok', changed})
