-- Counts the members and forgets them. Redis frees a large set in the background.
-- KEYS: members
-- Returns: value, the count
local remember = include('store/receipt.lua')
local members = KEYS[1]

local count = redis.call('SCARD', members)
redis.call('UNLINK', members)
return remember({'value', count})
