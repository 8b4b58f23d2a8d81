-- Reads a session and restarts its idle TTL.
-- KEYS: session, [index]
-- ARGV: token hash, whether only to peek
-- Returns: found VIEW | absent
local session = load(KEYS[1], KEYS[2], ARGV[1])
if not session then
  return {'absent'}
end
if ARGV[2] == '1' then
  return with({'found'}, peek(session))
end
-- GETEX needs no memory, which lets the index follow when there is none.
local record = redis.call('GETEX', session.key, 'PXAT', int(next_expiry(session)))
follow(session)
return with({'found'}, view(session, data_in(session, record)))
