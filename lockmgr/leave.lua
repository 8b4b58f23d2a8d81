-- Takes a waiter whose call was cut off out of the queue. The server cannot tell a caller that gave up from one that
-- will retry, so the position is kept in a note: it holds up nobody, and a prompt retry finds it.
-- KEYS: lock (not touched), queue, alive, the request's note
-- ARGV: waiter id
-- Returns: ok
local int = include('store/numbers.lua')
local wake = include('store/wake.lua')
local LIVENESS, leave_queue = include('queue.lua')

local queue_key, note_key, id = KEYS[2], KEYS[4], ARGV[1]

local position = redis.call('ZSCORE', queue_key, id)
if position then
  leave_queue(id)
  redis.call('SET', note_key, int(tonumber(position)), 'PX', int(LIVENESS))
  -- The retry may be waiting on another instance already.
  wake(id)
end
return {'ok'}
