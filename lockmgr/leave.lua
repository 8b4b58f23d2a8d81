-- Takes a waiter whose call was cut off out of the queue. The server cannot tell a caller that gave up from one that
-- will retry, so the place is kept in a note: it holds up nobody, and a prompt retry finds it.
-- KEYS: lock (not touched), queue, alive, note on this request
-- ARGV: id
local place = redis.call('ZSCORE', queue, ARGV[1])
if place then
  leave(ARGV[1])
  redis.call('SET', KEYS[4], int(tonumber(place)), 'PX', int(LIVENESS))
  -- The retry may be waiting on another instance already.
  wake(ARGV[1])
end
return {'ok'}
