-- Takes codes from a pool. Returns the depth that it found, and the codes joined.
-- KEYS: pool (a list), every code that was ever put in it (a set)
-- ARGV: count, the most codes that the pool may ever have had
local depth = redis.call('LLEN', KEYS[1])
if depth < tonumber(ARGV[1]) and redis.call('SCARD', KEYS[2]) < tonumber(ARGV[2]) then
  return {'short', depth}
end
if depth == 0 then
  return {'exhausted', depth}
end
need_room(receipt_key)
return remember({'ok', depth, table.concat(redis.call('LPOP', KEYS[1], ARGV[1]))})
