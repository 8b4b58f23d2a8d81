-- Stores the result of the latest claim, even if that has lapsed: nobody else has begun the work since.
-- KEYS: operation
-- ARGV: claimant, attempt, whether the result is a final failure, result
-- Returns: completed | mismatch | lost
local ABANDONED, DONE, FAILED, load_operation, read_result, is_latest_claim, end_claim = include('record.lua')

local claimant, attempt, state, result = ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1' and FAILED or DONE, ARGV[4]

local op = load_operation()
if not is_latest_claim(op, claimant, attempt) or op.state == ABANDONED then
  return {'lost'}
end
if op.done then
  return {op.state == state and read_result() == result and 'completed' or 'mismatch'}
end
end_claim(op, state, result)
return {'completed'}
