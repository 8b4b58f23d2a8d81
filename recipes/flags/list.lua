-- KEYS: the namespace's flags
-- ARGV: the revision that the caller has, if any
if revision() == ARGV[1] then
  return {'unchanged'}
end
local reply = {'ok', revision()}
for i, text in ipairs(redis.call('HGETALL', KEYS[1])) do
  reply[i + 2] = text
end
return reply
