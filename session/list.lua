-- Reads those of the given sessions that are still live, until the page is full.
-- KEYS: index, session...
-- ARGV: most bytes on a page
-- Returns: page how-many-keys-were-read (id SESSION)...
local id_of, load_session, peek_fields, append = include('record.lua')

local index_key, bytes_left = KEYS[1], tonumber(ARGV[1])

local reply = {'page', 0}
for i = 2, #KEYS do
  local session = load_session(KEYS[i], index_key, '')
  if session then
    bytes_left = bytes_left - redis.call('STRLEN', session.key)
    if bytes_left < 0 then
      break
    end
    append(reply, {id_of(session.key), peek_fields(session)})
  end
  reply[2] = i - 1
end
return reply
