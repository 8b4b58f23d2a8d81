-- Ends a subject's sessions. It leaves a receipt even if there are none, so that a repeat spares later ones.
-- KEYS: index
-- ARGV: id of a session to keep, or nothing
-- Returns: revoked count ended-ids...
local index, ended, kept, expires = KEYS[1], {}
for _, member in ipairs(live(index)) do
  if id_of(member) == ARGV[1] then
    kept, expires = member, tonumber(redis.call('ZSCORE', index, member))
  else
    ended[#ended + 1] = id_of(member)
  end
end
redis.call('DEL', index)
if kept then
  enlist(index, kept, expires)
end
return with(remember({'revoked', #ended}), ended)
