-- Reads a member's standing, and those of its neighbours.
-- KEYS: leaderboard
-- ARGV: member, how many ranks to go each way
-- Returns: what range_reply gives | absent
local range_reply = include('board.lua')
local board, member, distance = KEYS[1], ARGV[1], tonumber(ARGV[2])

local index = redis.call('ZRANK', board, member)
if not index then
  return {'absent'}
end
return range_reply(board, math.max(index - distance, 0), index + distance)
