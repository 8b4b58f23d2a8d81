-- Ends a lease. Given a note's key, it also withdraws the acquire: from the queue, and should it arrive later.
-- KEYS: lock, queue, alive, [note on the request]
-- ARGV: id, [replay window in ms, with a note's key; otherwise a waiter that this instance wakes by itself]
-- Returns: released details-if-bridged [1, if that waiter is the head] | absent
local id = ARGV[1]
if KEYS[4] then
  keep_working(KEYS[4])
  redis.call('SET', KEYS[4], 'withdrawn', 'PX', ARGV[2])
  if redis.call('ZSCORE', queue, id) then
    leave(id)
    wake(id)
  end
end

local lock = load(lock_key)
local holder = find(lock, 1, id)
if not holder then
  return {'absent'}
end
local bridged = remove(lock, holder)
return {'released', bridged, announce(not KEYS[4] and ARGV[2]) and 1 or nil}
