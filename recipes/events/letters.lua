-- Reads and deletes a group's dead letters, whose form is in group.lua.
local int = include('store/numbers.lua')
local sequence_of, save_group = include('stream.lua')
local group, dead_letters, payload_of = include('group.lua')

local function dead_letter_id(letter)
  return string.match(letter, '^%S+')
end

-- The first dead letter with a sequence number in from..to, or nil.
local function first_dead_letter(from, to)
  return redis.call('ZRANGEBYSCORE', dead_letters, int(from), int(to), 'LIMIT', 0, 1)[1]
end

local function has_dead_letter(id)
  local letter = first_dead_letter(sequence_of(id), sequence_of(id))
  return letter and dead_letter_id(letter) == id
end

-- The payload that a letter lacks, from the stream. It is '' if the letter has its own.
local function missing_payload(letter)
  local header, reason_length = string.match(letter, '^(%S+ %d+ %d+ (%d+) )')
  return #letter == #header + tonumber(reason_length) and payload_of(dead_letter_id(letter)) or ''
end

-- Moves the group's pin to its next dead letter, and returns that. With none left in the range, it removes the pin.
local function advance_pin()
  local letter = first_dead_letter(group.pin_from + 1, group.pin_to)
  if letter then
    group.pin_from = sequence_of(dead_letter_id(letter))
  else
    group.pin_from, group.pin_to = 0, 0
  end
  return letter
end

local function delete_dead_letter(id)
  local sequence = sequence_of(id)
  group.dead = group.dead - redis.call('ZREMRANGEBYSCORE', dead_letters, int(sequence), int(sequence))
  group.dead_without_room = math.max(group.dead_without_room - 1, 0)
  if sequence == group.pin_from then
    advance_pin()
  end
  save_group(group)
end

export(dead_letter_id, first_dead_letter, has_dead_letter, missing_payload, advance_pin, delete_dead_letter)
