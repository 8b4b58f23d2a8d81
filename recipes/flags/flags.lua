-- A namespace's flags are one hash, so that a watcher reads all of them at one moment. Each field is a flag's name, and
-- its value is BASIS_POINTS:UPDATED_AT. The empty field, which is no name, holds the revision of them all.
local int = include('store/numbers.lua')
local wake = include('store/wake.lua')

local flags = KEYS[1]

local function revision()
  return redis.call('HGET', flags, '') or '0'
end

-- How many flags there are, not counting the revision.
local function count_flags()
  return math.max(redis.call('HLEN', flags) - 1, 0)
end

-- Raises the revision and wakes the watchers. The revision follows the clock, so that one which a failover lost is not
-- given again to different flags.
local function announce_change(time_us)
  redis.call('HSET', flags, '', int(math.max(tonumber(revision()) + 1, time_us)))
  wake(flags)
end

export(flags, revision, count_flags, announce_change)
