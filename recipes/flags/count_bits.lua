-- Counts the users in a bitmap.
-- KEYS: bitmap
-- Returns: ok, the count
local bitmap = KEYS[1]
return {'ok', redis.call('BITCOUNT', bitmap)}
