-- The stored form of a group. Every script of this package takes these KEYS, two sorted sets with the same members and
-- the same expiry. Both may still hold members that have expired.
--   expiries  scored by each member's expiry in ms
--   names     with equal scores, so it is in byte order, which heartbeats do not disturb
local now = include('store/clock.lua')
local int = include('store/numbers.lua')

local expiries, names = KEYS[1], KEYS[2]

-- A member has a prefix in `names`, because the embedded store takes a range that ends at a bare + or - for an open one.
local function name_entry(member)
  return ':' .. member
end

local function member_of(entry)
  return string.sub(entry, 2)
end

-- The ms that a member has left, or nil if it is offline.
local function time_left(member)
  local expires = tonumber(redis.call('ZSCORE', expiries, member) or 0)
  return expires >= now and expires - now or nil
end

local function count_online()
  return redis.call('ZCOUNT', expiries, int(now), '+inf')
end

local function count_expired()
  return redis.call('ZCOUNT', expiries, '-inf', '(' .. int(now))
end

local function first_expired(count)
  return redis.call('ZRANGEBYSCORE', expiries, '-inf', '(' .. int(now), 'LIMIT', 0, count)
end

local function remove_members(members)
  local entries = {}
  for i, member in ipairs(members) do
    entries[i] = name_entry(member)
  end
  redis.call('ZREM', expiries, unpack(members))
  redis.call('ZREM', names, unpack(entries))
end

local function expire_with_last_member()
  local last = redis.call('ZRANGE', expiries, -1, -1, 'WITHSCORES')[2]
  if last then
    redis.call('PEXPIREAT', expiries, int(tonumber(last)))
    redis.call('PEXPIREAT', names, int(tonumber(last)))
  end
end

export(expiries, names, name_entry, member_of, time_left, count_online, count_expired, first_expired)
export(remove_members, expire_with_last_member)
