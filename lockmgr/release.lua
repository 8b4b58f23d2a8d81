-- Ends a lease. Given a note's key, it also withdraws the acquire: from the queue, and should it arrive later.
-- KEYS: lock, queue, alive, [note on the request]
-- ARGV: id, [replay window in ms]
-- Returns: released details-if-bridged | absent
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
announce()
return {'released', bridged}
