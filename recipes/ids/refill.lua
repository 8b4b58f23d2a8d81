-- Adds to a low pool the candidates that it has never had. The set alone makes codes unique: it does not matter how
-- many refills run at once, or how often one is repeated.
-- KEYS: pool (a list), every code that was ever put in it (a set)
-- ARGV: the depth that needs no refill, the most codes that the pool may ever have had, candidates...
if redis.call('LLEN', KEYS[1]) >= tonumber(ARGV[1]) then
  return {'ok'}
end
local room, fresh = tonumber(ARGV[2]) - redis.call('SCARD', KEYS[2]), {}
for i = 3, #ARGV do
  if #fresh < room and redis.call('SADD', KEYS[2], ARGV[i]) == 1 then
    fresh[#fresh + 1] = ARGV[i]
  end
end
if #fresh > 0 then
  redis.call('RPUSH', KEYS[1], unpack(fresh))
end
return {'ok'}
