-- Starts a session.
-- KEYS: session, [index]
-- ARGV: the seven that insert.lua names, lifetime in ms, whether to refuse rather than end the oldest session
-- Returns: what insert_session gives | limit
local session_key, index_key, subject, max_sessions, insert_session = include('insert.lua')
local now = include('store/clock.lua')
local need_room = include('store/memory.lua')
local count_live = include('store/index.lua')

local lifetime, refuse_when_full = tonumber(ARGV[8]), ARGV[9] == '1'

need_room(session_key)
local count = subject ~= '' and count_live(index_key) or 0
if refuse_when_full and count >= max_sessions then
  return {'limit'}
end
return insert_session(count, now + lifetime, 1)
