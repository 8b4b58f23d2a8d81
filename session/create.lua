-- Starts a session.
-- KEYS: as in begin.lua
-- ARGV: as in begin.lua, lifetime, whether to refuse rather than end the oldest
-- Returns: begun sealed-token VIEW ended-ids... | limit
need_room(KEYS[1])
if subject ~= '' and ARGV[8] == '1' and prune(KEYS[2]) >= most then
  return {'limit'}
end
return begin(now + tonumber(ARGV[7]), 1)
