-- Reads a page of a group's dead letters.
-- KEYS: as in group.lua
-- ARGV: group, the first id or '', page size, bytes to stop at
-- Returns: no group | ok, the next page's id or '', then the dead letters as they are stored
local int = include('store/numbers.lua')
local sequence_of = include('stream.lua')
local dead_letters, dead_letter_id = include('group.lua')
local first_id, letters_left, bytes_left = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local CHUNK = 16

local from = first_id == '' and 0 or sequence_of(first_id)
local reply = {'ok', ''}
repeat
  local letters = redis.call('ZRANGEBYSCORE', dead_letters, int(from), '+inf', 'LIMIT', 0, CHUNK)
  for _, letter in ipairs(letters) do
    local id = dead_letter_id(letter)
    if letters_left == 0 or bytes_left <= 0 then
      reply[2] = id
      return reply
    end
    reply[#reply + 1] = letter
    from, letters_left, bytes_left = sequence_of(id) + 1, letters_left - 1, bytes_left - #letter
  end
until #letters < CHUNK
return reply
