-- Stores the result of the latest claim, even if that has lapsed: nobody else has begun the work since.
-- KEYS: operation
-- ARGV: claimant, attempt, whether the result is a final failure, result
-- Returns: completed | mismatch | lost
local state, result = ARGV[3] == '1' and 'f' or 'd', ARGV[4]

local op = load()
if not latest(op, ARGV[1], ARGV[2]) or op.state == 'a' then
  return {'lost'}
end
if op.done then
  return {op.state == state and stored_result() == result and 'completed' or 'mismatch'}
end
finish(op, state, result)
return {'completed'}
