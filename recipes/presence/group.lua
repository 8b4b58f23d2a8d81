-- A group is two sorted sets with the same members and the same expiry. The first is scored by each member's expiry.
-- The second has equal scores, so it is in byte order, which heartbeats do not disturb. Both may still hold members
-- that have expired.
local expiries, names = KEYS[1], KEYS[2]

-- A member as the second set has it. The embedded store takes a range that ends at a bare + or - for an open one.
local function entry(member)
  return ':' .. member
end

-- The milliseconds that a member has left, or nil if it is offline.
local function remaining(member)
  local expires = tonumber(redis.call('ZSCORE', expiries, member) or 0)
  return expires >= now and expires - now or nil
end

local function count()
  return redis.call('ZCOUNT', expiries, int(now), '+inf')
end

local function remove(members)
  local entries = {}
  for i, member in ipairs(members) do
    entries[i] = entry(member)
  end
  redis.call('ZREM', expiries, unpack(members))
  redis.call('ZREM', names, unpack(entries))
end

-- Makes the group live as long as its last member.
local function fit_group()
  local last = redis.call('ZRANGE', expiries, -1, -1, 'WITHSCORES')[2]
  if last then
    redis.call('PEXPIREAT', expiries, int(tonumber(last)))
    redis.call('PEXPIREAT', names, int(tonumber(last)))
  end
end
