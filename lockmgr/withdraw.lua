-- Undoes an acquire, however far it got: ends its lease, takes it out of the queue, and refuses it if it arrives later.
-- KEYS: lock, queue, alive, the request's note
-- ARGV: holder id, replay window in ms
-- Returns: released details-if-bridged | absent
local allow_writes_when_full = include('store/memory.lua')
local wake = include('store/wake.lua')
local load_lock, find_holder, id_of, end_lease = include('record.lua')
local leave_queue, wake_head_and_watchers = include('queue.lua')

local lock_key, queue_key, note_key = KEYS[1], KEYS[2], KEYS[4]
local id, replay_window = ARGV[1], ARGV[2]

allow_writes_when_full(note_key)
redis.call('SET', note_key, 'withdrawn', 'PX', replay_window)
if redis.call('ZSCORE', queue_key, id) then
  leave_queue(id)
  wake(id)
end

local lock = load_lock(lock_key)
local holder = find_holder(lock, id_of, id)
if not holder then
  return {'absent'}
end
local details = end_lease(lock, holder)
wake_head_and_watchers()
return {'released', details}
