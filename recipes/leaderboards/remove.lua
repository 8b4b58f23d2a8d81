-- Removes a member's score.
-- KEYS: leaderboard
-- ARGV: member
-- Returns: removed | absent
local remember_if_room = include('store/receipt.lua')
local allow_writes_when_full = include('store/memory.lua')
local board, member = KEYS[1], ARGV[1]

allow_writes_when_full(board)
return remember_if_room({redis.call('ZREM', board, member) == 1 and 'removed' or 'absent'})
