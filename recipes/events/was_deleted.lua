-- Tells a group that was deleted on purpose, which leaves a tombstone, from one that Redis has lost or never had.
-- KEYS: the group's tombstone
-- Returns: deleted | unknown
local tombstone = KEYS[1]

return {redis.call('EXISTS', tombstone) == 1 and 'deleted' or 'unknown'}
