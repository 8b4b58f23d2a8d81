-- Reads those of the given sessions that are still live, as far as the bytes allow.
-- KEYS: index, session...
-- ARGV: most bytes to read
-- Returns: page how-many-keys-were-read bytes-read (id SESSION)...
local append = include('store/index.lua')
local id_of, load_session, size_of, peek_fields = include('record.lua')

local index_key, max_bytes = KEYS[1], tonumber(ARGV[1])

local reply, bytes = {'page', 0, 0}, 0
for i = 2, #KEYS do
  local session = load_session(KEYS[i], index_key, '')
  if session then
    bytes = bytes + size_of(session)
    if bytes > max_bytes then
      break
    end
    append(reply, {id_of(session.key), peek_fields(session)})
  end
  reply[2], reply[3] = i - 1, bytes
end
return reply
