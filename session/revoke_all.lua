-- Ends a subject's sessions. It leaves a receipt even if there are none, so that a repeat spares later ones.
-- KEYS: index
-- ARGV: id of a session to keep, or ''
-- Returns: revoked count ended-ids...
local remember = include('store/receipt.lua')
local live_members, add_member = include('store/index.lua')
local id_of, append = include('record.lua')

local index_key, kept_id = KEYS[1], ARGV[1]

local ended = {}
local kept_member, kept_expiry
for _, member in ipairs(live_members(index_key)) do
  if id_of(member) == kept_id then
    kept_member, kept_expiry = member, tonumber(redis.call('ZSCORE', index_key, member))
  else
    ended[#ended + 1] = id_of(member)
  end
end
redis.call('DEL', index_key)
if kept_member then
  add_member(index_key, kept_member, kept_expiry)
end
return append(remember({'revoked', #ended}), ended)
