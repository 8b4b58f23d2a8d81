-- Combines bitmaps in a scratch key, which the script must delete. As that key is absent when a script starts, a Cluster
-- does not start one while the slot moves.
-- KEYS: scratch, sources...
-- ARGV: AND | OR | AND NOT, how many sources
local scratch, operation = KEYS[1], ARGV[1]
local sources = {unpack(KEYS, 2, 1 + tonumber(ARGV[2]))}

-- Leaves the result in scratch, and returns how many users it has.
local function combine()
  if operation == 'AND NOT' and #sources > 1 then
    -- first XOR (first AND others). NOT would be wrong beyond the end of a shorter bitmap.
    redis.call('BITOP', 'OR', scratch, unpack(sources, 2))
    redis.call('BITOP', 'AND', scratch, scratch, sources[1])
    redis.call('BITOP', 'XOR', scratch, scratch, sources[1])
  else
    redis.call('BITOP', operation == 'AND' and 'AND' or 'OR', scratch, unpack(sources))
  end
  return redis.call('BITCOUNT', scratch)
end

export(scratch, combine)
