-- Consumes or revokes a token.
-- KEYS: token, [index]
-- ARGV: member, whether the caller wants the contents
-- Returns: spent [subject payload] | absent
local remember = include('store/receipt.lua')
local read_within_allowance = include('store/allowance.lua')
local remove_member = include('store/index.lua')
local decode_token = include('record.lua')

local token_key, index_key, member, with_contents = KEYS[1], KEYS[2], ARGV[1], ARGV[2] == '1'

local record, refusal = read_within_allowance(token_key, 0)
if refusal then
  return refusal
end
-- DEL needs no memory. As the first write, it lets the receipt be written too when Redis is out of memory.
redis.call('DEL', token_key)
local subject, payload = decode_token(record, index_key, member)
if not subject then
  return {'absent'}
end
if subject ~= '' then
  remove_member(index_key, member)
end
return remember(with_contents and {'spent', subject, payload} or {'spent'})
