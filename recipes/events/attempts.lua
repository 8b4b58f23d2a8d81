-- Moves a pending event on: to a consumer, back to its group, or to the dead letters. Never pass a trimmed event,
-- because XCLAIM and XAUTOCLAIM would drop it from the pending list without its being counted as missed.
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local recipe_has_room, receipt_has_room = include('store/room.lua')
local stream, state, sequence_of = include('stream.lua')
local group, dead_letters, finish, payload_of = include('group.lua')

-- An event that waits for another attempt is pending for this consumer.
local NOBODY = '-'

-- Gives a consumer the claim on an event, as if it had been granted at the time `since`.
local function assign(id, consumer, attempt, since)
  redis.call('XCLAIM', stream, group.name, consumer, 0, id,
    'TIME', int(since), 'RETRYCOUNT', int(attempt), 'FORCE', 'JUSTID')
end

-- Offers an event to the group again, as a claim that lapses after the delay. So the claim TTL bounds the delay.
local function offer_again(id, attempts_made, delay_ms)
  assign(id, NOBODY, attempts_made, now - math.max(group.ttl - delay_ms, 0))
end

-- Keeps an event in the stream, for a dead letter that has no copy of it.
local function pin(sequence)
  group.pin_from = group.pin_from > 0 and math.min(group.pin_from, sequence) or sequence
  group.pin_to = math.max(group.pin_to, sequence)
  redis.call('HSET', state, 'pin', int(math.min(tonumber(redis.call('HGET', state, 'pin') or sequence), sequence)))
end

-- Returns the size of the dead letter. Every group has its own, so copies would soon fill a Redis that the stream
-- alone fits.
local function move_to_dead_letters(claim, reason)
  local sequence = sequence_of(claim.id)
  local letter = string.format('%s %d %d %d ', claim.id, claim.attempt, now, #reason) .. reason
  if recipe_has_room(0) then
    letter, group.dead_without_room = letter .. payload_of(claim.id), 0
  else
    pin(sequence)
    group.dead_without_room = receipt_has_room() and 0 or group.dead_without_room + 1
  end
  redis.call('ZADD', dead_letters, int(sequence), letter)
  group.dead = group.dead + 1
  finish(claim)
  return #letter
end

export(assign, offer_again, move_to_dead_letters)
