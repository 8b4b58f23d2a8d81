-- A lock's queue is two sorted sets of waiter ids: `queue` by place, which is the time of arrival, and `alive` by the
-- time until which the waiter's instance has vouched for it. `alive` also has the member 'watch' while anybody watches
-- the lock, so where it does not exist there is nobody to tell of a change.
-- KEYS: lock, queue, alive, ...
local lock_key, queue, alive = KEYS[1], KEYS[2], KEYS[3]
local LIVENESS = 3000

local function head()
  local first = redis.call('ZRANGE', queue, '0', '0', 'WITHSCORES')
  return first[1], first[1] and tonumber(first[2])
end

-- If the head is `woken`, it returns true and leaves telling it to the caller.
local function wake_head(woken)
  local id = head()
  if id and id ~= woken then
    wake(id)
  end
  return id and id == woken
end

local function wake_watchers()
  if redis.call('ZSCORE', alive, 'watch') then
    wake(lock_key)
  end
end

-- Call this after a lease was ended. It takes and returns what wake_head does.
local function announce(woken)
  if redis.call('EXISTS', alive) == 1 then
    wake_watchers()
    return wake_head(woken)
  end
end

local function dequeue(id)
  redis.call('ZREM', queue, id)
  redis.call('ZREM', alive, id)
end

-- Takes out a waiter that will not be granted. If it was the head, the next must hear of it.
local function leave(id)
  local was_head = head() == id
  dequeue(id)
  if was_head then
    wake_head()
  end
end

-- Drops all dead waiters at once, so that however many there are, they cost one liveness interval.
local function prune()
  local dead = redis.call('ZRANGEBYSCORE', alive, '-inf', '(' .. int(now))
  for from = 1, #dead, 500 do
    local to = math.min(from + 499, #dead)
    redis.call('ZREM', queue, unpack(dead, from, to))
    redis.call('ZREM', alive, unpack(dead, from, to))
  end
  if dead[1] then
    wake_head()
  end
end

-- Both sets expire with their last liveness, and together: refresh.lua takes a waiter in `alive` to be in `queue` too.
local function keep_queue()
  redis.call('PEXPIREAT', queue, int(now + LIVENESS))
  redis.call('PEXPIREAT', alive, int(now + LIVENESS))
end
