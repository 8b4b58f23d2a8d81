-- Reads a slice of a page of a group's dead letters.
-- KEYS: as in group.lua
-- ARGV: group, the first id or '', how many to read, bytes to stop at
-- Returns: no group | ok, the next letter's id or '', then the dead letters as they are stored
local sequence_of, last_sequence = include('stream.lua')
local dead_letter_id, first_dead_letter = include('letters.lua')
local first_id, letters_left, bytes_left = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])

local reply = {'ok', ''}
local letter = first_dead_letter(first_id == '' and 0 or sequence_of(first_id), last_sequence)
while letter and letters_left > 0 and bytes_left > 0 do
  reply[#reply + 1] = letter
  letters_left, bytes_left = letters_left - 1, bytes_left - #letter
  letter = first_dead_letter(sequence_of(dead_letter_id(letter)) + 1, last_sequence)
end
reply[2] = letter and dead_letter_id(letter) or ''
return reply
