-- Vouches for one instance's waiters, and drops the dead.
-- KEYS: lock (not touched), queue, alive
-- ARGV: waiter ids
-- Returns: ok, ms until the next waiter could be dead, then the ids that should look again: the head, and any of
--   these waiters that are no longer in the queue
keep_working(alive)
local entries, deadline = {}, int(now + LIVENESS)
for i, id in ipairs(ARGV) do
  entries[2 * i - 1], entries[2 * i] = deadline, id
end
local reply = {'ok', LIVENESS}
if redis.call('ZADD', alive, 'XX', 'CH', unpack(entries)) < #ARGV then
  for _, id in ipairs(ARGV) do
    if not redis.call('ZSCORE', alive, id) then
      reply[#reply + 1] = id
    end
  end
end
keep_queue()
prune()

local oldest = redis.call('ZRANGE', alive, '0', '0', 'WITHSCORES')
if oldest[1] then
  reply[2] = tonumber(oldest[2]) - now + 1
end
reply[#reply + 1] = head()
return reply
