-- Deletes a leaderboard. Redis frees a large one in the background.
-- KEYS: leaderboard
-- Returns: removed | absent
local remember_if_room = include('store/receipt.lua')
local allow_writes_when_full = include('store/memory.lua')
local board = KEYS[1]

allow_writes_when_full(board)
return remember_if_room({redis.call('UNLINK', board) == 1 and 'removed' or 'absent'})
