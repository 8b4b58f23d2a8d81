-- Ends a group's work on an event, and wakes the consumer, which now has room for another.
-- KEYS: as in group.lua
-- ARGV: group, event id, attempt, consumer
-- Returns: ok | lost | no group
local remember = include('store/receipt.lua')
local wake = include('store/wake.lua')
local stream = include('stream.lua')
local group, held_claim, delete_consumer_if_idle = include('group.lua')
local id, attempt, consumer = ARGV[2], tonumber(ARGV[3]), ARGV[4]

if not held_claim(id, attempt, consumer) then
  return {'lost'}
end
redis.call('XACK', stream, group.name, id)
delete_consumer_if_idle(consumer)
wake(consumer)
return remember({'ok'})
