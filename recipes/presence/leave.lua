-- Takes a member offline. It may empty a key and then touch it again, which would fail while a Cluster moves the slot.
-- But its receipt's key is absent, so Redis does not start it during a move.
-- KEYS: as in group.lua
-- ARGV: member
-- Returns: left | offline (it was not online)
local remember_if_room = include('store/receipt.lua')
local allow_writes_when_full = include('store/memory.lua')
local expiries, time_left, remove_members, expire_with_last_member = include('group.lua')
local member = ARGV[1]

local status = time_left(member) and 'left' or 'offline'
allow_writes_when_full(expiries)
remove_members({member})
expire_with_last_member()
return remember_if_room({status})
