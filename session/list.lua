-- Reads those of the given sessions that are still live, until the page is full.
-- KEYS: index, session...
-- ARGV: most bytes on a page
-- Returns: page how-many-keys-were-read (id VIEW)...
local reply, room = {'page', 0}, tonumber(ARGV[1])
for i = 2, #KEYS do
  local session = load(KEYS[i], KEYS[1], '')
  if session then
    room = room - redis.call('STRLEN', session.key)
    if room < 0 then
      break
    end
    reply[#reply + 1] = id_of(session.key)
    with(reply, peek(session))
  end
  reply[2] = i - 1
end
return reply
