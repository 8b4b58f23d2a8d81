-- Undoes an acquire, however far it got: ends its lease, takes it out of the queue, and refuses it if it arrives later.
-- KEYS: lock, queue, alive, the request's note
-- ARGV: holder id, replay window in ms
-- Returns: released details-if-bridged ms-left | absent
local now = include('store/clock.lua')
local allow_writes_when_full = include('store/memory.lua')
local wake = include('store/wake.lua')
local ID, open_lock, find_holder, end_lease = include('record.lua')
local leave_queue, wake_head_and_watchers = include('queue.lua')

local lock_key, queue_key, note_key = KEYS[1], KEYS[2], KEYS[4]
local id, replay_window = ARGV[1], ARGV[2]

local lock = open_lock(lock_key)
local holder, refusal = find_holder(lock, ID, id)
if refusal then
  return refusal
end
local queued = redis.call('ZSCORE', queue_key, id)
if not holder and not queued then
  -- Such notes could fill Redis without bound, so this one is not written when Redis is out of memory. The acquire
  -- would be refused then too.
  local written = redis.pcall('SET', note_key, 'withdrawn', 'PX', replay_window)
  local failure = type(written) == 'table' and written.err
  return failure and string.sub(failure, 1, 3) ~= 'OOM' and written or {'absent'}
end

local reply = {'absent'}
if holder then
  local details, unfinished = end_lease(lock, holder)
  if unfinished then
    return unfinished
  end
  reply = {'released', details, holder.expires - now}
end
allow_writes_when_full(note_key)
redis.call('SET', note_key, 'withdrawn', 'PX', replay_window)
if queued then
  leave_queue(id)
  wake(id)
end
if holder then
  wake_head_and_watchers()
end
return reply
