-- Notes that a lease has been counted as lost, so that another instance which hears of it does not count it again. A
-- Redis that is out of memory refuses the note.
-- KEYS: the lease's loss note
-- ARGV: how long it lasts in ms
-- Returns: first | counted
local note_key, ttl_ms = KEYS[1], ARGV[1]

return {redis.call('SET', note_key, '', 'NX', 'PX', ttl_ms) and 'first' or 'counted'}
