-- Reads and deletes a group's dead letters, whose form is in group.lua.
local int = include('store/numbers.lua')
local sequence_of, save_group = include('stream.lua')
local group, dead_letters = include('group.lua')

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

local function delete_dead_letter(id)
  local sequence = sequence_of(id)
  group.dead = group.dead - redis.call('ZREMRANGEBYSCORE', dead_letters, int(sequence), int(sequence))
  save_group(group)
end

export(dead_letter_id, first_dead_letter, has_dead_letter, delete_dead_letter)
