-- Reads an operation. One whose claim has lapsed reads as abandoned.
-- KEYS: operation
-- ARGV: whether to read the result
-- Returns: found state attempt claim-ms-left record-ms-left result | absent
local now = include('store/clock.lua')
local ABANDONED, load_operation, read_result = include('record.lua')

local with_result = ARGV[1] == '1'

local op = load_operation()
if not op then
  return {'absent'}
end
local state = (op.live or op.done) and op.state or ABANDONED
local claim_left = op.live and op.ends - now or 0
local record_left = math.max(op.ends + op.retention - now, 0)
return {'found', state, op.attempt, claim_left, record_left, with_result and read_result() or ''}
