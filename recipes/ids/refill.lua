-- Adds to a low pool the candidates that it has never had. The set alone makes codes unique, so it does not matter how
-- many refills run at once, or how often one is repeated.
-- KEYS: pool (a list), every code that was ever put in it (a set)
-- ARGV: the depth that needs no refill, the most codes that the pool may ever have had, candidates...
-- Returns: ok
local no_room = include('store/reserve.lua')
local pool, made = KEYS[1], KEYS[2]
local low_water, capacity, FIRST_CANDIDATE = tonumber(ARGV[1]), tonumber(ARGV[2]), 3

if redis.call('LLEN', pool) >= low_water then
  return {'ok'}
end
local refusal = no_room()
if refusal then
  return refusal
end
local room, fresh = capacity - redis.call('SCARD', made), {}
for i = FIRST_CANDIDATE, #ARGV do
  if #fresh < room and redis.call('SADD', made, ARGV[i]) == 1 then
    fresh[#fresh + 1] = ARGV[i]
  end
end
if #fresh > 0 then
  redis.call('RPUSH', pool, unpack(fresh))
end
return {'ok'}
