-- Counts members on a day. A name's day is one HyperLogLog, which expires when the longest retention asked for ends.
-- KEYS: the day's HyperLogLog
-- ARGV: the day's number since 1970, 1 if that is the instance's guess at today, retention in ms, members...
-- Returns: ok | future | past | today (the guess was wrong), today's number
local no_room = include('store/reserve.lua')
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local counter, day, is_guess, retention_ms = KEYS[1], tonumber(ARGV[1]), ARGV[2] == '1', tonumber(ARGV[3])
local FIRST_MEMBER, DAY_MS = 4, 86400000

local today = math.floor(now / DAY_MS)
if is_guess and day ~= today then
  return {'today', today}
elseif day > today + 1 then
  return {'future'}
end
local expires = (day + 1) * DAY_MS + retention_ms
if expires <= now then
  return {'past'}
end
local refusal = no_room()
if refusal then
  return refusal
end
redis.call('PFADD', counter, unpack(ARGV, FIRST_MEMBER))
if redis.call('PTTL', counter) < expires - now then
  redis.call('PEXPIREAT', counter, int(expires))
end
return {'ok'}
