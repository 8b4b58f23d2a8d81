-- Reads a slice of an index's live members, in the order of their expiry. An expiry only ever moves later. So a member
-- that stays in the index is in at least one slice, though it may come again in another.
-- KEYS: index
-- ARGV: the expiry after which the slice begins or 0, the slice's size
-- Returns: members, the expiry at which the slice ends or 0 after the last, then the members
local too_large = include('store/allowance.lua')
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local append = include('store/index.lua')

local index, after, size = KEYS[1], math.max(tonumber(ARGV[1]), now - 1), tonumber(ARGV[2])
-- A member is short, but takes Redis as long as this many bytes of a value.
local MEMBER_COST = 256

local passed = redis.call('ZCOUNT', index, '-inf', int(after))
local left, ends = redis.call('ZCARD', index) - passed, 0
local refusal = too_large(math.min(left, size) * MEMBER_COST)
if refusal then
  return refusal
end
if left > size then
  local last = int(passed + size - 1)
  ends = tonumber(redis.call('ZRANGE', index, last, last, 'WITHSCORES')[2])
end
return append({'members', ends}, redis.call('ZRANGEBYSCORE', index, '(' .. int(after), ends > 0 and int(ends) or '+inf'))
