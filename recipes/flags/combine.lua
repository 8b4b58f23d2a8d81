-- KEYS: scratch, the sources, and perhaps a destination
-- ARGV: operation, how many sources, ttl of the destination in ms or 0
-- The scratch key never outlives the script, so this does not run while the slot moves.
local scratch, operation, last = KEYS[1], ARGV[1], 1 + tonumber(ARGV[2])

local function combine(destination)
  if operation == 'AND NOT' and last > 2 then
    -- first XOR (first AND others). NOT would be wrong beyond the end of a shorter bitmap.
    redis.call('BITOP', 'OR', scratch, unpack(KEYS, 3, last))
    redis.call('BITOP', 'AND', scratch, scratch, KEYS[2])
    redis.call('BITOP', 'XOR', scratch, scratch, KEYS[2])
  else
    redis.call('BITOP', operation == 'AND' and 'AND' or 'OR', scratch, unpack(KEYS, 2, last))
  end
  local count = redis.call('BITCOUNT', scratch)
  if destination and count == 0 then
    redis.call('DEL', destination)
  elseif destination then
    redis.call('BITOP', 'OR', destination, scratch)
    if ARGV[3] ~= '0' then
      redis.call('PEXPIRE', destination, ARGV[3])
    end
  end
  redis.call('DEL', scratch)
  return {'ok', count}
end
