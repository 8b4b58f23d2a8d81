-- Offers a dead letter's event to its group again, with all its attempts.
-- KEYS: as in group.lua
-- ARGV: group, event id
-- Returns: done | absent | trimmed | no group | limit, the most events that may be pending
local remember = include('store/receipt.lua')
local too_large = include('store/allowance.lua')
local is_trimmed = include('stream.lua')
local cost_of_groups, backlogs = include('backlogs.lua')
local group, MAX_PENDING, wake_group = include('group.lua')
local has_dead_letter, delete_dead_letter = include('letters.lua')
local offer_again = include('attempts.lua')
local id = ARGV[2]

local refusal = too_large(cost_of_groups())
if refusal then
  return refusal
elseif not has_dead_letter(id) then
  return remember({'absent'})
elseif is_trimmed(id) then
  return {'trimmed'}
elseif backlogs()[group.name].pending >= MAX_PENDING then
  return {'limit', MAX_PENDING}
end
offer_again(id, 0, 0)
group.pending = group.pending + 1
delete_dead_letter(id)
wake_group()
return remember({'done'})
