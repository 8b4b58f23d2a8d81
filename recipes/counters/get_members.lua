-- Counts the members, and looks for one.
-- KEYS: members
-- ARGV: member, or '', which is never one
-- Returns: members count 1-if-counted
return {'members', redis.call('SCARD', KEYS[1]), redis.call('SISMEMBER', KEYS[1], ARGV[1])}
