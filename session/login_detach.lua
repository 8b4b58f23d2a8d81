-- The first step of a login: ends an anonymous session. It lives on in the receipt until login_attach.lua stores it.
-- KEYS: session
-- ARGV: token hash
-- Returns: departed idle-ttl end-of-life version data | absent
local remember = include('store/receipt.lua')
local need_room = include('store/memory.lua')
local too_large = include('store/allowance.lua')
local load_session, size_of, read_data = include('record.lua')

local session_key, token_hash = KEYS[1], ARGV[1]

local session = load_session(session_key, nil, token_hash)
if not session then
  return {'absent'}
end
local refusal = too_large(size_of(session))
if refusal then
  return refusal
end
-- The second step may not refuse for lack of memory, so this one does.
need_room(session_key)
local data = read_data(session)
redis.call('DEL', session_key)
return remember({'departed', session.idle_ttl, session.end_of_life, session.version, data})
