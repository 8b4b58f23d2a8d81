-- Ends an attempt. The event is offered again after a backoff, or becomes a dead letter if that was its last attempt.
-- KEYS: as in group.lua
-- ARGV: group, event id, attempt, consumer, backoff in ms or -1 for the default, reason, 1 if the event is to die now
-- Returns: ok | dead | lost | no group
local remember_if_spare = include('store/spare.lua')
local wake = include('store/wake.lua')
local is_trimmed = include('stream.lua')
local group, held_claim, delete_consumer_if_idle, drop_as_missed, wake_group = include('group.lua')
local offer_again, move_to_dead_letters = include('attempts.lua')
local id, attempt, consumer = ARGV[2], tonumber(ARGV[3]), ARGV[4]
local backoff_ms, reason, die_now = tonumber(ARGV[5]), ARGV[6], ARGV[7] == '1'

local claim = held_claim(id, attempt, consumer)
if not claim then
  return {'lost'}
end
local status = 'ok'
if is_trimmed(id) then
  drop_as_missed(claim)
elseif die_now or attempt >= group.max_attempts then
  move_to_dead_letters(claim, reason)
  status = 'dead'
else
  offer_again(id, attempt, backoff_ms < 0 and 1000 * 2 ^ math.min(attempt - 1, 20) or backoff_ms)
  if backoff_ms == 0 then
    wake_group()
  end
end
delete_consumer_if_idle(consumer)
wake(consumer)
return remember_if_spare({status})
