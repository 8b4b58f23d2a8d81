-- KEYS: bitmap
-- ARGV: users
local reply = {'ok'}
for i, user in ipairs(ARGV) do
  reply[i + 1] = redis.call('GETBIT', KEYS[1], user)
end
return reply
