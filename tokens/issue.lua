-- Stores a token.
-- KEYS: token, [index]
-- ARGV: member, sealed token, subject, payload, ttl in ms, whether to end the index's other tokens, most tokens in an
--       index, whether the server has read the index's members
-- Returns: issued sealed-token ended-members... | limit | crowded
local remember = include('store/receipt.lua')
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local need_room = include('store/memory.lua')
local count_live, drop_expired, add_member, clear_index, append = include('store/index.lua')
local encode_token = include('record.lua')

local token_key, index_key = KEYS[1], KEYS[2]
local member, sealed_token, subject, payload = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local expires, replace, max_tokens = now + tonumber(ARGV[5]), ARGV[6] == '1', tonumber(ARGV[7])
local members_were_read = ARGV[8] == '1'

need_room(token_key)
local ended = {}
if subject ~= '' then
  if replace then
    local count, members = clear_index(index_key, members_were_read)
    if not count then
      return {'crowded'}
    end
    ended = members
  elseif count_live(index_key) >= max_tokens then
    return {'limit'}
  else
    drop_expired(index_key)
  end
  add_member(index_key, member, expires)
end
redis.call('SET', token_key, encode_token(subject, payload), 'PXAT', int(expires))
return append(remember({'issued', sealed_token}), ended)
