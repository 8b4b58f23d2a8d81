-- Stores a token.
-- KEYS: token, [index]
-- ARGV: member, sealed token, subject, payload, ttl in ms, whether to end the index's other tokens, most tokens in an index
-- Returns: issued sealed-token ended-members... | limit
local remember = include('store/receipt.lua')
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local need_room = include('store/memory.lua')
local drop_expired, add_member, clear_index = include('store/index.lua')
local encode_token, with_ended = include('record.lua')

local token_key, index_key = KEYS[1], KEYS[2]
local member, sealed_token, subject, payload = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local expires, replace, max_tokens = now + tonumber(ARGV[5]), ARGV[6] == '1', tonumber(ARGV[7])

need_room(token_key)
local ended = {}
if subject ~= '' then
  if replace then
    ended = clear_index(index_key)
  elseif drop_expired(index_key) >= max_tokens then
    return {'limit'}
  end
  add_member(index_key, member, expires)
end
redis.call('SET', token_key, encode_token(subject, payload), 'PXAT', int(expires))
return with_ended(remember({'issued', sealed_token}), ended)
