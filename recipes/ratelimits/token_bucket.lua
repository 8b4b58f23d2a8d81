-- A token bucket, kept as the time at which it will be full (GCRA). A token's time is seldom a whole number of
-- microseconds, so each span here is microseconds and parts, of which a microsecond has as many as the limit.
-- KEYS: bucket, which is that time in 16 digits, and then its parts
-- ARGV: limit, the cost's span and parts, the burst's span and parts
-- In place of what is used, it gives the parts of reset_after. The caller works out the tokens.
local limit = ARGV[1] + 0
local debt, parts = 0, 0
local bucket = redis.call('GET', KEYS[1])
if bucket then
  local full_at = number(bucket, 1, 16)
  if full_at >= now_us then
    -- The parts may have been counted under a higher limit.
    debt, parts = full_at - now_us, math.min(number(bucket, 17, -1), limit - 1)
  end
end

local new_debt, new_parts = debt + ARGV[2], parts + ARGV[3]
if new_parts >= limit then
  new_debt, new_parts = new_debt + 1, new_parts - limit
end
local wait = new_debt - ARGV[4] + (new_parts - ARGV[5] > 0 and 1 or 0)
local reset_after, used = debt, parts

if using and wait <= 0 then
  local full_at = now_us + new_debt
  redis.call('SET', KEYS[1], string.format('%016d%d', full_at, new_parts), 'PXAT', int(math.floor(full_at / 1000) + 1))
  reset_after, used = new_debt, new_parts
end
