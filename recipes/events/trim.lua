-- Begins to trim a stream. The receipt keeps the goal, so a repeat spares the events that are published later.
-- KEYS: as in stream.lua
-- ARGV: how many events to keep (at least 1), 1 to force
-- Returns: what trim_slice gives, then the first sequence number before, the goal, and the time of the newest event
local remember = include('store/receipt.lua')
local allow_writes_when_full = include('store/memory.lua')
local state, last_id, first_sequence, last_sequence = include('stream.lua')
local trim_slice = include('trimming.lua')
local goal, force = last_sequence + 1 - tonumber(ARGV[1]), ARGV[2] == '1'

allow_writes_when_full(state)
local status, first, left, held_by = trim_slice(goal, force)
return remember({status, first, left, held_by, first_sequence, goal, string.match(last_id, '^%d+')})
