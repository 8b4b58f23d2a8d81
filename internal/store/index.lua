-- A subject's index is a sorted set of its sessions or tokens, each scored by its expiry. A record is valid only while
-- it is a member, which is how one command revokes them all.
local now = include('store/clock.lua')
local int = include('store/numbers.lua')

-- A script goes through no more members than this by itself. For an index that has more, it returns the status
-- 'crowded', and the server reads them in slices: see index.go.
local FEW_MEMBERS = 32

-- Whether member is in the index and has not expired.
local function listed(index, member)
  local expires = redis.call('ZSCORE', index, member)
  return expires and tonumber(expires) >= now
end

local function count_live(index)
  return redis.call('ZCOUNT', index, int(now), '+inf')
end

local function live_members(index)
  return redis.call('ZRANGEBYSCORE', index, int(now), '+inf')
end

-- Drops some of the members that have expired. Whatever adds a member calls this, so they go faster than they come.
local function drop_expired(index)
  local expired = redis.call('ZRANGEBYSCORE', index, '-inf', '(' .. int(now), 'LIMIT', 0, FEW_MEMBERS)
  if #expired > 0 then
    redis.call('ZREM', index, unpack(expired))
  end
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

-- Empties the index, for a script that Store.RunClearing runs. It returns how many members were live, and those members
-- if they are few. If they are many and the server has not read them, it changes nothing and returns nil.
local function clear_index(index, members_were_read)
  local count = count_live(index)
  if count > FEW_MEMBERS and not members_were_read then
    return nil
  end
  local members = count <= FEW_MEMBERS and live_members(index) or {}
  redis.call('UNLINK', index)
  return count, members
end

local function append(reply, fields)
  for _, field in ipairs(fields) do
    reply[#reply + 1] = field
  end
  return reply
end

export(FEW_MEMBERS, listed, count_live, live_members, drop_expired, expire_with_last_member, add_member, remove_member)
export(clear_index, append)
