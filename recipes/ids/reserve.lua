-- Reserves the next block of a sequence, and returns the ID before it.
-- KEYS: the last ID reserved
-- ARGV: count, the lowest and the highest ID that may come before the block

-- IDs stay text, because Lua's numbers are exact only to 2^53.
local function above(a, b)
  return #a > #b or #a == #b and a > b
end

local last = redis.call('GET', KEYS[1]) or '0'
if above(ARGV[2], last) then
  last = ARGV[2]
end
if above(last, ARGV[3]) then
  return {'exhausted'}
end
redis.call('SET', KEYS[1], last)
redis.call('INCRBY', KEYS[1], ARGV[1])
return remember({'ok', last})
