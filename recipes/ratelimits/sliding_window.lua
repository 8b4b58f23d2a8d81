-- A log of the allowed calls that still count. Each has the running total of costs, so no call reads the whole log.
-- KEYS: log, a sorted set scored by when a call stops counting. A member is the total (16 digits), that time (16
--       digits) and the cost. Times never fall, so the ranks are the order of the calls.
-- ARGV: limit, period, cost
local log, cost = KEYS[1], tonumber(ARGV[3])

local function call_at(rank)
  local member = redis.call('ZRANGE', log, int(rank), int(rank))[1]
  return member and {total = number(member, 1, 16), ends = number(member, 17, 32), cost = number(member, 33, -1)}
end

local lapsed = redis.call('ZCOUNT', log, '-inf', int(now_us))
local first, last = call_at(lapsed), call_at(-1) or {total = 0, ends = 0}
local wait, reset_after, used = 0, 0, 0
if first then
  reset_after, used = last.ends - now_us, last.total - first.total + first.cost
end

local excess = used + cost - tonumber(ARGV[1])
if excess > 0 then
  -- Find the first call whose end frees enough. Each frees at least 1, which bounds the search.
  local enough, low, high = last.total - used + excess, lapsed, lapsed + excess - 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    local call = call_at(middle)
    if call and call.total < enough then
      low = middle + 1
    else
      high = middle
    end
  end
  wait = call_at(low).ends - now_us
end

if using and wait <= 0 then
  local ends = math.max(now_us + tonumber(ARGV[2]), last.ends)
  redis.call('ZADD', log, int(ends), string.format('%016d%016d%d', last.total + cost, ends, cost))
  if lapsed > 0 then
    redis.call('ZREMRANGEBYSCORE', log, '-inf', int(now_us))
  end
  redis.call('PEXPIREAT', log, int(math.floor(ends / 1000) + 1))
  reset_after, used = ends - now_us, used + cost
end
