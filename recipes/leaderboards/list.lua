-- Reads a page of standings.
-- KEYS: leaderboard
-- ARGV: the first index, page size
-- Returns: what range_reply gives
local range_reply = include('board.lua')
local board, from, page_size = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])

return range_reply(board, from, from + page_size - 1)
