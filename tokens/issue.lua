-- Stores a token, in the form that record.lua describes.
-- KEYS: token, [index]
-- ARGV: member, sealed token, subject, payload, ttl, whether to end the index's other tokens, most tokens in an index
-- Returns: issued sealed-token ended-members... | limit
local subject, expires, ended = ARGV[3], now + tonumber(ARGV[5]), {}
need_room(KEYS[1])
if subject ~= '' then
  if ARGV[6] == '1' then
    ended = clear(KEYS[2])
  elseif prune(KEYS[2]) >= tonumber(ARGV[7]) then
    return {'limit'}
  end
  enlist(KEYS[2], ARGV[1], expires)
end
redis.call('SET', KEYS[1], string.format('%03d', #subject) .. subject .. ARGV[4], 'PXAT', int(expires))
return with(remember({'issued', ARGV[2]}), ended)
