-- Moves the deadlines of one instance's waiters, and drops the dead waiters of any instance.
-- KEYS: lock (not touched), queue, alive
-- ARGV: waiter ids
-- Returns: ok, ms until the next waiter could be dead, then the ids that should try again: any of these waiters that
--   are no longer in the queue, and the head
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')
local LIVENESS, queue_head, drop_dead_waiters, extend_queue = include('queue.lua')

local alive_key, ids = KEYS[3], ARGV

allow_writes_when_full(alive_key)
local entries, deadline = {}, int(now + LIVENESS)
for i, id in ipairs(ids) do
  entries[2 * i - 1], entries[2 * i] = deadline, id
end
local reply = {'ok', LIVENESS}
if redis.call('ZADD', alive_key, 'XX', 'CH', unpack(entries)) < #ids then
  for _, id in ipairs(ids) do
    if not redis.call('ZSCORE', alive_key, id) then
      reply[#reply + 1] = id
    end
  end
end
extend_queue()
local refusal = drop_dead_waiters()
if refusal then
  return refusal
end

local earliest = redis.call('ZRANGE', alive_key, '0', '0', 'WITHSCORES')
if earliest[1] then
  reply[2] = tonumber(earliest[2]) - now + 1
end
reply[#reply + 1] = queue_head()
return reply
