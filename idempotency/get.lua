-- Reads an operation.
-- KEYS: operation
-- ARGV: whether to read the result
-- Returns: found state attempt claim-ms-left record-ms-left result | absent      A lapsed claim reads as state a.
local op = load()
if not op then
  return {'absent'}
end
local state = (op.live or op.done) and op.state or 'a'
local claim_left = op.live and op.ends - now or 0
local record_left = math.max(op.ends + op.retention - now, 0)
return {'found', state, op.attempt, claim_left, record_left, ARGV[1] == '1' and stored_result() or ''}
