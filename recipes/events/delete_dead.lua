-- Deletes a dead letter.
-- KEYS: as in group.lua
-- ARGV: group, event id
-- Returns: done | absent | no group
local remember = include('store/receipt.lua')
local has_dead_letter, delete_dead_letter = include('letters.lua')
local id = ARGV[2]

if not has_dead_letter(id) then
  return remember({'absent'})
end
delete_dead_letter(id)
return remember({'done'})
