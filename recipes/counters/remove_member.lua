-- Stops counting a member.
-- KEYS: members
-- ARGV: member
-- Returns: members, the count, 1 if the member was counted
local remember_if_room = include('store/receipt.lua')
local members, member = KEYS[1], ARGV[1]

local count = redis.call('SCARD', members)
local removed = redis.call('SREM', members, member)
return remember_if_room({'members', count - removed, removed})
