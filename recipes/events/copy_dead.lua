-- Gives some of a group's dead letters the copy for which there was no room, so that their events can be trimmed.
-- KEYS: as in group.lua
-- ARGV: group, the most letters, bytes to stop at
-- Returns: ok | no group
local int = include('store/numbers.lua')
local recipe_has_room = include('store/room.lua')
local save_group = include('stream.lua')
local group, dead_letters = include('group.lua')
local first_dead_letter, missing_payload, advance_pin = include('letters.lua')
local letters_left, bytes_left = tonumber(ARGV[2]), tonumber(ARGV[3])

if group.pin_from > 0 and recipe_has_room(0) then
  local letter = first_dead_letter(group.pin_from, group.pin_from) or advance_pin()
  while letter and letters_left > 0 and bytes_left > 0 do
    local payload = missing_payload(letter)
    if payload ~= '' then
      redis.call('ZADD', dead_letters, int(group.pin_from), letter .. payload)
      redis.call('ZREM', dead_letters, letter)
    end
    letters_left, bytes_left = letters_left - 1, bytes_left - #letter - #payload
    letter = advance_pin()
  end
  save_group(group)
end
return {'ok'}
