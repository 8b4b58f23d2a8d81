-- A token bucket, kept as the time at which it will be full (GCRA). A token's time is seldom a whole number of
-- microseconds, so each span here is microseconds and parts, of which a microsecond has as many as the limit.
-- KEYS: bucket, which is that time in 16 digits, and then its parts
-- ARGV: limit, the cost's span and parts, the burst's span and parts
local now_us = include('store/clock.lua')
local int, number_at = include('store/numbers.lua')

-- Returns what use.lua describes. In place of what is used it gives the parts of reset_after, and the caller works
-- out the tokens.
local function check_bucket()
  local bucket, limit = KEYS[1], tonumber(ARGV[1])
  local cost_us, cost_parts, burst_us, burst_parts = ARGV[2], ARGV[3], ARGV[4], ARGV[5] -- Arithmetic converts these.

  local debt_us, debt_parts = 0, 0 -- the span until the bucket is full
  local record = redis.call('GET', bucket)
  local full_at = record and number_at(record, 1, 16) or 0
  if full_at >= now_us then
    -- The parts may have been counted under a higher limit.
    debt_us, debt_parts = full_at - now_us, math.min(number_at(record, 17, -1), limit - 1)
  end

  local new_us, new_parts = debt_us + cost_us, debt_parts + cost_parts
  if new_parts >= limit then
    new_us, new_parts = new_us + 1, new_parts - limit
  end
  local excess_us = new_us - burst_us + (new_parts - burst_parts > 0 and 1 or 0)

  local function take()
    local ends = now_us + new_us
    redis.call('SET', bucket, string.format('%016d%d', ends, new_parts), 'PXAT', int(math.floor(ends / 1000) + 1))
    return new_us, new_parts
  end
  return excess_us > 0 and excess_us or 0, debt_us, debt_parts, take
end

export(check_bucket)
