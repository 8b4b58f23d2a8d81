-- Reads users' bits.
-- KEYS: bitmap
-- ARGV: users...
-- Returns: ok, then 1 or 0 for each user
local bitmap, users = KEYS[1], ARGV

local reply = {'ok'}
for i, user in ipairs(users) do
  reply[i + 1] = redis.call('GETBIT', bitmap, user)
end
return reply
