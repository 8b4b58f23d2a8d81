-- A namespace's flags are one hash, KEYS[1], so that a watcher reads all of them at one moment. Each field is a name,
-- and its value is BASIS_POINTS:UPDATED_AT. The empty field, which is no name, holds a revision.
local function revision()
  return redis.call('HGET', KEYS[1], '') or '0'
end

-- A revision comes from the clock, so that one which a failover lost is not given to other flags.
local function announce()
  redis.call('HSET', KEYS[1], '', int(math.max(tonumber(revision()) + 1, now_us)))
  wake(KEYS[1])
end
