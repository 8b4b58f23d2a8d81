-- When Redis has lost writes, somebody may still believe in a lease or claim that it no longer knows. So for a while none
-- is granted, and those holders find out as they renew. Every script that grants one asks this first.

-- Returns the milliseconds that are left of a recovery hold and its cause, or nil. `key` is any of the script's keys.
local function recovery_hold(key)
  -- The hold's key is in the same partition, but is not among KEYS: Redis would not run a script with an absent key while
  -- a Cluster moves the slot. During such a move this may fail, and then counts as no hold.
  local partition_hold = string.match(key, '^[^}]*}:') .. 'hold'
  local left = tonumber(redis.pcall('PTTL', partition_hold))
  if left and left > 0 then
    return left, redis.call('GET', partition_hold)
  end
end

export(recovery_hold)
