-- Replaces the token of a session that keeps its subject.
-- KEYS: session, [index]
-- ARGV: token hash, new token's hash, sealed new token, the subject that it must have or else nothing
-- Returns: rotated sealed-token VIEW | mismatch | absent
local session = load(KEYS[1], KEYS[2], ARGV[1])
if not session then
  return {'absent'}
end
if ARGV[4] ~= '' and ARGV[4] ~= session.subject then
  return {'mismatch'}
end
local data = read_data(session)
session.hash = ARGV[2]
save(session, data)
return remember(with({'rotated', ARGV[3]}, view(session, data)))
