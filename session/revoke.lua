-- Ends a session.
-- KEYS: session, [index]
-- ARGV: token hash, or nothing if the caller named subject and id
-- Returns: revoked | absent
local session = load(KEYS[1], KEYS[2], ARGV[1])
if not session then
  return {'absent'}
end
redis.call('DEL', session.key)
if session.index then
  delist(session.index, session.member)
end
return remember({'revoked'})
