-- Reads a token.
-- KEYS: token, [index]
-- ARGV: member
-- Returns: found subject payload ms-left | absent
local read_within_allowance = include('store/allowance.lua')
local decode_token = include('record.lua')

local token_key, index_key, member = KEYS[1], KEYS[2], ARGV[1]

local record, refusal = read_within_allowance(token_key, 0)
if refusal then
  return refusal
end
local subject, payload = decode_token(record, index_key, member)
if not subject then
  return {'absent'}
end
return {'found', subject, payload, redis.call('PTTL', token_key)}
