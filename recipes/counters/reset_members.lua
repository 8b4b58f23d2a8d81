-- Counts the members and forgets them. Redis frees a large set in the background.
-- KEYS: members
-- Returns: value count
local count = redis.call('SCARD', KEYS[1])
redis.call('UNLINK', KEYS[1])
return remember({'value', count})
