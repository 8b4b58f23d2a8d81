-- Forgets an operation. Finding none leaves a receipt too, or a repeat could delete one that was begun meanwhile.
-- Only a Redis that has no room to begin one does without.
-- KEYS: operation
-- Returns: deleted | absent
local remember = include('store/receipt.lua')
local allow_writes_when_full = include('store/memory.lua')
local core_has_room = include('store/room.lua')
local operation_key, load_operation, wake_waiters = include('record.lua')

local op = load_operation()
if not op and not core_has_room(0) then
  return {'absent'}
end
allow_writes_when_full(operation_key)
local reply = remember({op and 'deleted' or 'absent'})
if op then
  redis.call('DEL', operation_key)
  wake_waiters(op)
end
return reply
