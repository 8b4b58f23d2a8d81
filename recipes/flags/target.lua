-- The target of a large combination is where its slices are written: a draft, or else the destination itself. The tally
-- lists the steps that have been made. A failover can lose steps that were acknowledged, and then loses their entries too.

local function expire_in(key, ttl_ms)
  if ttl_ms == '0' then
    redis.call('PERSIST', key)
  else
    redis.call('PEXPIRE', key, ttl_ms)
  end
end

-- Reads these keys and arguments, from the given positions on.
-- KEYS: target, tally
-- ARGV: the length of the result, the target's TTL during the call in ms or 0, the tally's TTL in ms
local function open_target(first_key, first_argument)
  local key, tally = unpack(KEYS, first_key)
  local result_length, ttl_ms, tally_ttl_ms = unpack(ARGV, first_argument)
  local target = {key = key, tally = tally, length = tonumber(result_length)}

  -- How many steps the target has had. That is none if it has been deleted, or if the call has ended.
  function target.steps()
    return redis.call('STRLEN', key) >= target.length and redis.call('SCARD', tally) or 0
  end

  function target.record(step)
    redis.call('SADD', tally, step)
    redis.call('PEXPIRE', tally, tally_ttl_ms)
    expire_in(key, ttl_ms)
  end

  return target
end

export(expire_in, open_target)
