-- Replaces a session's data. The caller has the data, so the reply and the receipt leave it out.
-- KEYS: session, [index]
-- ARGV: token hash, version that was read, data
-- Returns: updated SESSION | stale version | absent
local remember = include('store/receipt.lua')
local int = include('store/numbers.lua')
local load_session, save_session, reply_fields = include('record.lua')

local session_key, index_key, token_hash, version, data = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]

local session = load_session(session_key, index_key, token_hash)
if not session then
  return {'absent'}
end
if int(session.version) ~= version then
  return {'stale', session.version}
end
session.version = session.version + 1
save_session(session, data)
return remember({'updated', reply_fields(session, '')})
