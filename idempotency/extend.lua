-- Makes a live claim last at least ttl from now.
-- KEYS: operation
-- ARGV: claimant, attempt, ttl
-- Returns: extended ttl | lost
local op = load()
if not (latest(op, ARGV[1], ARGV[2]) and op.live) then
  return {'lost'}
end
op.ends = math.max(op.ends, now + tonumber(ARGV[3]))
keep_working(operation_key)
save(op)
return {'extended', op.ends - now}
