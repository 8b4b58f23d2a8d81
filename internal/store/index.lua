-- A subject's index: a sorted set of its records, scored by their expiry. A record is valid only while it is a member,
-- which is how one command revokes them all.

-- Drops expired members, and counts the rest.
local function prune(index)
  redis.call('ZREMRANGEBYSCORE', index, '-inf', '(' .. int(now))
  return redis.call('ZCARD', index)
end

-- Adds a member or moves its expiry. The index lives as long as its last member.
local function enlist(index, member, expires)
  redis.call('ZADD', index, int(expires), member)
  local last = redis.call('ZRANGE', index, -1, -1, 'WITHSCORES')
  redis.call('PEXPIREAT', index, int(tonumber(last[2])))
end

-- Empties the index, and returns the members that were live.
local function clear(index)
  local members = redis.call('ZRANGEBYSCORE', index, int(now), '+inf')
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
