-- Moves a pending event on: to a consumer, back to its group, or to the dead letters. Never pass a trimmed event,
-- because XCLAIM and XAUTOCLAIM would drop it from the pending list without its being counted as missed.
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local backlog_has_room = include('store/room.lua')
local stream, sequence_of = include('stream.lua')
local group, dead_letters, finish, payload_of = include('group.lua')

-- An event that waits for another attempt is pending for this consumer.
local NOBODY = '-'
-- One that waits for room for its dead letter is pending for this, followed by the attempts that were made. Its delivery
-- count is raised to the group's limit, so that an earlier release does not deliver it either.
local DYING = '!'
local LOOK_FOR_ROOM_MS = 5000

-- Gives a consumer the claim on an event, as if it had been granted at the time `since`.
local function assign(id, consumer, attempt, since)
  redis.call('XCLAIM', stream, group.name, consumer, 0, id,
    'TIME', int(since), 'RETRYCOUNT', int(attempt), 'FORCE', 'JUSTID')
end

-- When a claim must have been granted to lapse after the delay. So the claim TTL bounds the delay.
local function lapsing_in(delay_ms)
  return now - math.max(group.ttl - delay_ms, 0)
end

local function offer_again(id, attempts_made, delay_ms)
  assign(id, NOBODY, attempts_made, lapsing_in(delay_ms))
end

local function attempts_if_dying(claim)
  return tonumber(string.match(claim.consumer, '^' .. DYING .. '(%d+)$') or '')
end

-- Returns the size of the dead letter. Every group has its own copy, so these would soon fill a Redis that the stream alone
-- fits. Without room, the event stays pending, and whoever finds its claim lapsed tries again.
local function move_to_dead_letters(claim, reason)
  local attempts = attempts_if_dying(claim) or claim.attempt
  if not backlog_has_room() then
    assign(claim.id, DYING .. int(attempts), math.max(attempts, group.max_attempts), lapsing_in(LOOK_FOR_ROOM_MS))
    return 0
  end
  local letter = string.format('%s %d %d %d ', claim.id, attempts, now, #reason) .. reason .. payload_of(claim.id)
  redis.call('ZADD', dead_letters, int(sequence_of(claim.id)), letter)
  group.dead = group.dead + 1
  finish(claim)
  return #letter
end

export(assign, offer_again, attempts_if_dying, move_to_dead_letters)
