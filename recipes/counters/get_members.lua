-- Counts the members, and looks for one.
-- KEYS: members
-- ARGV: member, or '', which is never one
-- Returns: members, the count, 1 if the member is counted
local members, member = KEYS[1], ARGV[1]
return {'members', redis.call('SCARD', members), redis.call('SISMEMBER', members, member)}
