-- Reads a counter.
-- KEYS: counter
-- Returns: value digits
return {'value', redis.call('GET', KEYS[1]) or '0'}
