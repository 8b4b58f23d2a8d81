-- Consumes or revokes a token. GETDEL needs no memory, which lets the receipt through when there is none.
-- KEYS: token, [index]
-- ARGV: member, whether the caller wants the contents
-- Returns: spent [subject payload] | absent
local subject, payload = open(redis.call('GETDEL', KEYS[1]), KEYS[2], ARGV[1])
if not subject then
  return {'absent'}
end
if subject ~= '' then
  delist(KEYS[2], ARGV[1])
end
return remember(ARGV[2] == '1' and {'spent', subject, payload} or {'spent'})
