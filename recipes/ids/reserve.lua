-- Reserves the next block of a sequence. IDs stay text here, because Lua's numbers are exact only to 2^53.
-- KEYS: sequence (the last ID reserved)
-- ARGV: count, the lowest and the highest ID that may come before the block
-- Returns: ok, the ID before the block | exhausted
local remember = include('store/receipt.lua')
local no_room = include('store/reserve.lua')
local sequence, count, lowest, highest = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local function greater(a, b)
  return #a > #b or #a == #b and a > b
end

local last = redis.call('GET', sequence) or '0'
if greater(lowest, last) then
  last = lowest
end
if greater(last, highest) then
  return {'exhausted'}
end
local refusal = no_room()
if refusal then
  return refusal
end
redis.call('SET', sequence, last)
redis.call('INCRBY', sequence, count)
return remember({'ok', last})
