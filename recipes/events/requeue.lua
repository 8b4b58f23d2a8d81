-- Offers a dead letter's event to its group again, with all its attempts.
-- KEYS: as in group.lua
-- ARGV: group, event id
-- Returns: done | absent | trimmed | no group | limit, the most events that may be pending
local remember = include('store/receipt.lua')
local is_trimmed, backlogs, wake_consumers = include('stream.lua')
local group, MAX_PENDING, has_dead_letter, delete_dead_letter = include('group.lua')
local offer_again = include('attempts.lua')
local id = ARGV[2]

if not has_dead_letter(id) then
  return remember({'absent'})
elseif is_trimmed(id) then
  return {'trimmed'}
elseif backlogs()[group.name].pending >= MAX_PENDING then
  return {'limit', MAX_PENDING}
end
offer_again(id, 0, 0)
delete_dead_letter(id)
wake_consumers()
return remember({'done'})
