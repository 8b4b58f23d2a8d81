-- A leaderboard is one sorted set of NEGATED scores, so that Redis's own order is highest first, with ties in byte
-- order. Scores come and go as text, already negated, because Lua would round them to 14 digits.
local int = include('store/numbers.lua')

-- The reply to a read of the indexes from..to, which count from 0: ok, the number of members, from, then each member
-- and its score.
local function range_reply(board, from, to)
  local reply = {'ok', redis.call('ZCARD', board), from}
  for i, field in ipairs(redis.call('ZRANGE', board, int(from), int(to), 'WITHSCORES')) do
    reply[i + 3] = field
  end
  return reply
end

export(range_reply)
