-- ARGV: member, how many ranks to go each way
local index, distance = redis.call('ZRANK', board, ARGV[1]), tonumber(ARGV[2])
if not index then
  return {'absent'}
end
return range(math.max(index - distance, 0), index + distance)
