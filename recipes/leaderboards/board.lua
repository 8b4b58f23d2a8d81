-- A leaderboard is one sorted set of NEGATED scores. So Redis's own order is highest first, with ties in byte order.
-- Scores come and go as text, already negated, because Lua would round them to 14 digits.
local board = KEYS[1]

-- The reply to a read: the number of members, the index of the first one given, and each member and its score.
local function range(from, to)
  local reply = {'ok', redis.call('ZCARD', board), from}
  for i, field in ipairs(redis.call('ZRANGE', board, int(from), int(to), 'WITHSCORES')) do
    reply[i + 3] = field
  end
  return reply
end
