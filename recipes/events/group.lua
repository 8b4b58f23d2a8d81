-- Begins every script on an existing group.
-- KEYS: stream, hash, dead letters
-- ARGV: group, ...
--  * A claim is a pending entry with its consumer and its delivery count, which is the attempt. It lapses once it has
--    been idle for the claim TTL. An event that waits for another attempt is pending for the consumer "-".
--  * Dead letters are a sorted set, scored by N. A member is "id attempts time length-of-reason ", the reason, the payload.
--  * XCLAIM and XAUTOCLAIM drop a trimmed entry from the pending list, uncounted. So neither is ever given one.
local dead, nobody, max_pending = KEYS[3], '-', 10000

local group = load_group(ARGV[1])
if not group then
  return {'no group'}
end
-- Working off a backlog must not need free memory.
keep_working(meta)

-- The pending entries that XPENDING selects with these arguments.
local function claims(...)
  local found = {}
  for i, entry in ipairs(redis.call('XPENDING', stream, group.name, ...) or {}) do
    found[i] = {id = entry[1], consumer = entry[2], idle = entry[3], attempt = entry[4]}
  end
  return found
end

-- The event's claim, if it is pending, and whether that is the one in ARGV[2] to ARGV[4]: id, attempt, consumer.
local function presented_claim()
  local claim = claims(ARGV[2], ARGV[2], 1)[1]
  return claim, claim and claim.attempt == tonumber(ARGV[3]) and claim.consumer == ARGV[4]
end

-- Redis keeps a consumer for ever, so each goes with its last claim.
local function let_go(consumer)
  if #claims('-', '+', 1, consumer) == 0 then
    redis.call('XGROUP', 'DELCONSUMER', stream, group.name, consumer)
  end
end

local function assign(id, consumer, attempt, since)
  redis.call('XCLAIM', stream, group.name, consumer, 0, id, 'TIME', int(since), 'RETRYCOUNT', int(attempt), 'FORCE', 'JUSTID')
end

-- Offers an event to the group again after a delay, which the claim TTL bounds.
local function offer(id, attempts_made, delay)
  assign(id, nobody, attempts_made, now - math.max(group.ttl - delay, 0))
end

local function payload_of(id)
  return redis.call('XRANGE', stream, id, id)[1][2][2]
end

local function miss(claim)
  redis.call('XACK', stream, group.name, claim.id)
  group.missed = group.missed + 1
  save_group(group)
end

local function count_dead(change)
  group.dead = group.dead + change
  save_group(group)
end

local function bury(claim, reason)
  local head = string.format('%s %d %d %d ', claim.id, claim.attempt, now, #reason)
  redis.call('ZADD', dead, int(sequence(claim.id)), head .. reason .. payload_of(claim.id))
  redis.call('XACK', stream, group.name, claim.id)
  count_dead(1)
end

local function is_dead(id)
  local n = int(sequence(id))
  local letter = redis.call('ZRANGEBYSCORE', dead, n, n)[1]
  return letter and string.sub(letter, 1, #id + 1) == id .. ' '
end

local function unbury(id)
  local n = int(sequence(id))
  count_dead(-redis.call('ZREMRANGEBYSCORE', dead, n, n))
end
