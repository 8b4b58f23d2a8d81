-- The first step of a login: ends an anonymous session, which then lives in the receipt until login.lua stores it.
-- KEYS: session
-- ARGV: token hash
-- Returns: departed idle-ttl end-of-life version data | absent
local session = load(KEYS[1], nil, ARGV[1])
if not session then
  return {'absent'}
end
-- The second step cannot refuse, so this one does it in its place.
need_room(session.key)
local data = read_data(session)
redis.call('DEL', session.key)
return remember({'departed', session.idle, session.ends, session.version, data})
