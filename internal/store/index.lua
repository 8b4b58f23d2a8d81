-- A subject's index is a sorted set of its sessions or tokens, each scored by its expiry. A record is valid only while
-- it is a member, which is how one command revokes them all.
local now = include('store/clock.lua')
local int = include('store/numbers.lua')

-- Whether member is in the index and has not expired.
local function listed(index, member)
  local expires = redis.call('ZSCORE', index, member)
  return expires and tonumber(expires) >= now
end

local function live_members(index)
  return redis.call('ZRANGEBYSCORE', index, int(now), '+inf')
end

-- Drops the members that have expired, and returns how many remain.
local function drop_expired(index)
  redis.call('ZREMRANGEBYSCORE', index, '-inf', '(' .. int(now))
  return redis.call('ZCARD', index)
end

local function expire_with_last_member(index)
  local last = redis.call('ZRANGE', index, -1, -1, 'WITHSCORES')
  if last[2] then
    redis.call('PEXPIREAT', index, int(tonumber(last[2])))
  end
end

-- Adds a member, or moves its expiry.
local function add_member(index, member, expires)
  redis.call('ZADD', index, int(expires), member)
  expire_with_last_member(index)
end

-- This may empty the index and then touch it again, which fails while a Cluster moves the slot. So it is only for
-- scripts that write a receipt: their receipt's key is absent, and Redis does not start such a script during a move.
local function remove_member(index, member)
  redis.call('ZREM', index, member)
  expire_with_last_member(index)
end

-- Empties the index, and returns the members that were live.
local function clear_index(index)
  local members = live_members(index)
  redis.call('DEL', index)
  return members
end

export(listed, live_members, drop_expired, expire_with_last_member, add_member, remove_member, clear_index)
