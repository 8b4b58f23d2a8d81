-- Ends a subject's sessions. It leaves a receipt even if there are none, so that a repeat spares later ones.
-- KEYS: index, a session to keep, which need not exist
-- ARGV: whether the server has read the index's members
-- Returns: revoked count members... | crowded. The members include that of the kept session.
local remember, remember_if_core_room = include('store/receipt.lua')
local add_member, clear_index, append = include('store/index.lua')
local load_session = include('record.lua')

local index_key, kept_key, members_were_read = KEYS[1], KEYS[2], ARGV[1] == '1'

local kept = load_session(kept_key, index_key, '')
local kept_expiry = kept and tonumber(redis.call('ZSCORE', index_key, kept.member))
local count, members = clear_index(index_key, members_were_read)
if not count then
  return {'crowded'}
end
if kept then
  add_member(index_key, kept.member, kept_expiry)
  count = count - 1
end
return append((count > 0 and remember or remember_if_core_room)({'revoked', count}), members)
