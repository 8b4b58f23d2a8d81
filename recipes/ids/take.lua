-- Takes codes from a pool. It gives fewer than were asked for only if no refill could add any.
-- KEYS: pool (a list), every code that was ever put in it (a set)
-- ARGV: count, the most codes that the pool may ever have had
-- Returns: ok, the depth that it found, the codes joined | short (refill it first), depth | exhausted, depth
local remember = include('store/receipt.lua')
local no_room = include('store/reserve.lua')
local need_room = include('store/memory.lua')
local pool, made, count, capacity = KEYS[1], KEYS[2], ARGV[1], tonumber(ARGV[2])

local depth = redis.call('LLEN', pool)
if depth < tonumber(count) and redis.call('SCARD', made) < capacity then
  return {'short', depth}
end
if depth == 0 then
  return {'exhausted', depth}
end
local refusal = no_room()
if refusal then
  return refusal
end
need_room(pool)
return remember({'ok', depth, table.concat(redis.call('LPOP', pool, count))})
