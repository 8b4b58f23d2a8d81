-- Deletes a group with its claims and dead letters, and the stream too if that leaves it with nothing.
-- KEYS: stream, state (see stream.lua), dead letters, the group's tombstone (see was_deleted.lua)
-- ARGV: group, the tombstone's TTL in ms
-- Returns: deleted | absent
local remember, remember_if_room = include('store/receipt.lua')
local allow_writes_when_full = include('store/memory.lua')
local stream, state, length, load_group, wake_consumers = include('stream.lua')
local backlogs = include('backlogs.lua')
local dead_letters, tombstone, name, tombstone_ms = KEYS[3], KEYS[4], ARGV[1], ARGV[2]

allow_writes_when_full(state)
if not load_group(name) then
  return remember_if_room({'absent'})
end
redis.call('XGROUP', 'DESTROY', stream, name)
redis.call('HDEL', state, 'g:' .. name)
redis.call('UNLINK', dead_letters)
redis.call('SET', tombstone, '', 'PX', tombstone_ms)
wake_consumers()
if length == 0 and not next(backlogs()) then
  redis.call('UNLINK', stream, state)
end
return remember({'deleted'})
