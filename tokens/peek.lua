-- Reads a token.
-- KEYS: token, [index]
-- ARGV: member
-- Returns: found subject payload ms-left | absent
local decode_token = include('record.lua')

local token_key, index_key, member = KEYS[1], KEYS[2], ARGV[1]

local subject, payload = decode_token(redis.call('GET', token_key), index_key, member)
if not subject then
  return {'absent'}
end
return {'found', subject, payload, redis.call('PTTL', token_key)}
