-- Returns the number of jobs that are delayed, due, claimed and dead, and the ms for which the oldest has been due.
local function split(set)
  local past = redis.call('ZCOUNT', set, '-inf', int(now_us))
  return past, redis.call('ZCARD', set) - past
end

local due, delayed = split(waiting)
local lapsed, live = split(claimed)
local dead, live_last = split(doomed)
local oldest = math.max(now_us - (first_due() or now_us), 0)
return {'ok', delayed, due + lapsed, live + live_last, dead, math.floor(oldest / 1000)}
