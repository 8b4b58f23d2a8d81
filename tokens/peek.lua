-- Reads a token.
-- KEYS: token, [index]
-- ARGV: member
-- Returns: found subject payload remaining | absent
local subject, payload = open(redis.call('GET', KEYS[1]), KEYS[2], ARGV[1])
if not subject then
  return {'absent'}
end
return {'found', subject, payload, redis.call('PTTL', KEYS[1])}
