-- Reads a session and restarts its idle TTL.
-- KEYS: session, [index]
-- ARGV: token hash, whether to leave the idle TTL running
-- Returns: found SESSION | absent
local too_large = include('store/allowance.lua')
local int = include('store/numbers.lua')
local load_session, size_of, data_in, next_expiry, touch_index, reply_fields, peek_fields = include('record.lua')

local session_key, index_key, token_hash, peek = KEYS[1], KEYS[2], ARGV[1], ARGV[2] == '1'

local session = load_session(session_key, index_key, token_hash)
if not session then
  return {'absent'}
end
local refusal = too_large(size_of(session))
if refusal then
  return refusal
end
if peek then
  return {'found', peek_fields(session)}
end
-- GETEX needs no memory. As the first write, it lets the index be written too when Redis is out of memory.
local record = redis.call('GETEX', session_key, 'PXAT', int(next_expiry(session)))
touch_index(session)
return {'found', reply_fields(session, data_in(session, record))}
