-- Ends a lease, and wakes the first waiter.
-- KEYS: lock, queue, alive
-- ARGV: holder id, [a waiter that the calling instance wakes by itself, so that nothing need be published for it, or '']
-- Returns: released details-if-bridged [ms-left [1, if that waiter is the head]] | absent
--   A second argument of '' asks for ms-left, which the fast path does not know.
local lock_key, alive_key, holder_id = KEYS[1], KEYS[3], ARGV[1]

-- The fast path, for an exclusive lock that nobody wants or watches. It stands above the includes so as not to pay for
-- them. Such a record begins with this header and its holder's id, and expires with the lease, so no clock is needed.
if ARGV[2] ~= '' and redis.call('EXISTS', alive_key) == 0
  and redis.call('GETRANGE', lock_key, '0', '30') == 'x00000001' .. holder_id then
  redis.call('DEL', lock_key)
  return '8:released0:' -- Packed, as store/receipt.lua describes.
end

local now = include('store/clock.lua')
local ID, open_lock, find_holder, end_lease = include('record.lua')
local wake_head_and_watchers = include('queue.lua')

local local_waiter = ARGV[2]
local lock = open_lock(lock_key)
local holder, refusal = find_holder(lock, ID, holder_id)
if not holder then
  return refusal or {'absent'}
end
local details, unfinished = end_lease(lock, holder)
return unfinished or {'released', details, holder.expires - now, wake_head_and_watchers(local_waiter) and 1 or nil}
