-- Forgets an operation. Finding none leaves a receipt too, or a repeat could delete one that was begun meanwhile.
-- KEYS: operation
-- Returns: deleted | absent
local op = load()
keep_working(operation_key)
local reply = remember({op and 'deleted' or 'absent'})
if op then
  redis.call('DEL', operation_key)
  wake_waiters(op)
end
return reply
