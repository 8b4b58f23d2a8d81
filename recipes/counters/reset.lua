-- Reads a counter and deletes it.
-- KEYS: counter
-- Returns: value digits
return remember({'value', redis.call('GETDEL', KEYS[1]) or '0'})
