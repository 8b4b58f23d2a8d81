-- A subject's index: a sorted set of its records, scored by their expiry. A record is valid only while it is a member,
-- which is how one command revokes them all.

-- Whether member is in the index and has not expired.
local function listed(index, member)
  local expires = redis.call('ZSCORE', index, member)
  return expires and tonumber(expires) >= now
end

-- The members that have not expired.
local function live(index)
  return redis.call('ZRANGEBYSCORE', index, int(now), '+inf')
end

-- Drops expired members, and counts the rest.
local function prune(index)
  redis.call('ZREMRANGEBYSCORE', index, '-inf', '(' .. int(now))
  return redis.call('ZCARD', index)
end

-- Makes the index live as long as its last member.
local function fit(index)
  local last = redis.call('ZRANGE', index, -1, -1, 'WITHSCORES')
  if last[2] then
    redis.call('PEXPIREAT', index, int(tonumber(last[2])))
  end
end

-- Adds a member or moves its expiry.
local function enlist(index, member, expires)
  redis.call('ZADD', index, int(expires), member)
  fit(index)
end

-- Removes a member. It may empty the index before its last command, so it is only for scripts that write a receipt:
-- that key is absent, which keeps them from running while a slot moves.
local function delist(index, member)
  redis.call('ZREM', index, member)
  fit(index)
end

-- Empties the index, and returns the members that were live.
local function clear(index)
  local members = live(index)
  redis.call('DEL', index)
  return members
end

-- Appends to a reply. What follows remember() is not replayed.
local function with(reply, extra)
  for _, field in ipairs(extra) do
    reply[#reply + 1] = field
  end
  return reply
end
