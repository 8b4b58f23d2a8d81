-- Ends a session.
-- KEYS: session, [index]
-- ARGV: token hash, or '' if the caller named subject and id
-- Returns: revoked | absent
local remember = include('store/receipt.lua')
local remove_member = include('store/index.lua')
local load_session = include('record.lua')

local session_key, index_key, token_hash = KEYS[1], KEYS[2], ARGV[1]

local session = load_session(session_key, index_key, token_hash)
if not session then
  return {'absent'}
end
redis.call('DEL', session_key)
if session.index then
  remove_member(session.index, session.member)
end
return remember({'revoked'})
