-- Redis's clock, read once for the whole script. Tenure trusts no other clock.
local redis_time = redis.call('TIME')
-- Microseconds since 1970.
local now_us = redis_time[1] * 1000000 + redis_time[2]
-- Milliseconds since 1970. As with Redis's own expiry, a thing is live through the millisecond in which it expires.
local now = math.floor(now_us / 1000)

export(now, now_us)
