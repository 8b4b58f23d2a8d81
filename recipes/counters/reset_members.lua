-- Counts the members and forgets them. Redis frees a large set in the background.
-- KEYS: members
-- Returns: value, the count
local remember, remember_if_room = include('store/receipt.lua')
local members = KEYS[1]

local count = redis.call('SCARD', members)
redis.call('UNLINK', members)
return (count > 0 and remember or remember_if_room)({'value', count})
