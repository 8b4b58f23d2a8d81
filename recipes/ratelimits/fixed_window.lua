-- A window that opens with its first allowed call.
-- KEYS: window, which is its end in 16 digits, and then the cost used
-- ARGV: limit, period, cost
local cost = tonumber(ARGV[3])
local reset_after, used = 0, 0
local window = redis.call('GET', KEYS[1])
if window and number(window, 1, 16) > now_us then
  reset_after, used = number(window, 1, 16) - now_us, number(window, 17, -1)
end
local wait = used + cost > tonumber(ARGV[1]) and reset_after or 0

if using and wait <= 0 then
  local ends = now_us + (used > 0 and reset_after or tonumber(ARGV[2]))
  redis.call('SET', KEYS[1], string.format('%016d%d', ends, used + cost), 'PXAT', int(math.floor(ends / 1000) + 1))
  reset_after, used = ends - now_us, used + cost
end
