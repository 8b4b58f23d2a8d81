-- Ends the latest claim without a result. The receipt answers a repeat that comes after the next claim.
-- KEYS: operation
-- ARGV: claimant, attempt
-- Returns: abandoned | lost
local op = load()
if not latest(op, ARGV[1], ARGV[2]) or op.done then
  return {'lost'}
end
if op.state == 'c' then
  finish(op, 'a')
else
  keep_working(operation_key)
end
return remember({'abandoned'})
