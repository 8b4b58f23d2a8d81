-- Moves a pending event on: to a consumer, back to its group, or to the dead letters. Never pass a trimmed event,
-- because XCLAIM and XAUTOCLAIM would drop it from the pending list without its being counted as missed.
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local stream, sequence_of, entry_payload, save_group = include('stream.lua')
local group, dead_letters = include('group.lua')

-- An event that waits for another attempt is pending for this consumer.
local NOBODY = '-'

local function payload_of(id)
  return entry_payload(redis.call('XRANGE', stream, id, id)[1])
end

-- Gives a consumer the claim on an event, as if it had been granted at the time `since`.
local function assign(id, consumer, attempt, since)
  redis.call('XCLAIM', stream, group.name, consumer, 0, id,
    'TIME', int(since), 'RETRYCOUNT', int(attempt), 'FORCE', 'JUSTID')
end

-- Offers an event to the group again, as a claim that lapses after the delay. So the claim TTL bounds the delay.
local function offer_again(id, attempts_made, delay_ms)
  assign(id, NOBODY, attempts_made, now - math.max(group.ttl - delay_ms, 0))
end

local function move_to_dead_letters(claim, reason)
  local header = string.format('%s %d %d %d ', claim.id, claim.attempt, now, #reason)
  redis.call('ZADD', dead_letters, int(sequence_of(claim.id)), header .. reason .. payload_of(claim.id))
  redis.call('XACK', stream, group.name, claim.id)
  group.dead = group.dead + 1
  save_group(group)
end

export(payload_of, assign, offer_again, move_to_dead_letters)
