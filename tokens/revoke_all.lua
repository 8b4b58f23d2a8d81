-- Ends a subject's tokens and code. It leaves a receipt even if there are none, so that a repeat spares later ones.
-- KEYS: index, code
-- Returns: revoked count ended-members...
local ended = clear(KEYS[1])
return with(remember({'revoked', #ended + redis.call('DEL', KEYS[2])}), ended)
