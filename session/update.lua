-- Replaces a session's data. The caller has it, so the view and the receipt leave it out.
-- KEYS: session, [index]
-- ARGV: token hash, version that was read, data
-- Returns: updated VIEW | stale version | absent
local session = load(KEYS[1], KEYS[2], ARGV[1])
if not session then
  return {'absent'}
end
if int(session.version) ~= ARGV[2] then
  return {'stale', session.version}
end
session.version = session.version + 1
save(session, ARGV[3])
return remember(with({'updated'}, view(session, '')))
