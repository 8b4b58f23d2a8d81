-- Deletes an entry, and with it any claim.
-- KEYS: entry
-- Returns: ok
local entry_key, load_entry, wake_waiters = include('entry.lua')

wake_waiters(load_entry())
redis.call('DEL', entry_key)
return {'ok'}
