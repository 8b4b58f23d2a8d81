-- Starts a session.
-- KEYS: session, [index]
-- ARGV: the six that insert.lua names, lifetime in ms, whether to refuse rather than end the oldest session
-- Returns: begun sealed-token SESSION evicted-ids... | limit
local session_key, index_key, subject, max_sessions, insert_session = include('insert.lua')
local now = include('store/clock.lua')
local need_room = include('store/memory.lua')
local drop_expired = include('store/index.lua')

local lifetime, refuse_when_full = tonumber(ARGV[7]), ARGV[8] == '1'

need_room(session_key)
if subject ~= '' and refuse_when_full and drop_expired(index_key) >= max_sessions then
  return {'limit'}
end
return insert_session(now + lifetime, 1)
