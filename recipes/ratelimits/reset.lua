-- Forgets what an allowance has used.
-- KEYS: allowance
-- Returns: reset
redis.call('DEL', KEYS[1])
return remember({'reset'})
