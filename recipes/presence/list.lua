-- Reads a page of the members that are online, in byte order.
-- KEYS: as in group.lua
-- ARGV: prefix, the member after which this page begins or '', page size, max members to look at
-- Returns: ok, the member after which the next page begins or '' at the end, then each member and its ms left
local names, name_entry, member_of, time_left = include('group.lua')
local prefix, last, members_left, looks_left = name_entry(ARGV[1]), ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local CHUNK = 100

-- No UTF-8 has the byte 255, so this is past every member with the prefix.
local to = '(' .. prefix .. string.char(255)
local reply = {'ok', ''}
repeat
  local from = last == '' and '[' .. prefix or '(' .. name_entry(last)
  local entries = redis.call('ZRANGEBYLEX', names, from, to, 'LIMIT', 0, CHUNK)
  for _, entry in ipairs(entries) do
    if members_left == 0 or looks_left == 0 then
      reply[2] = last
      return reply
    end
    last, looks_left = member_of(entry), looks_left - 1
    local left = time_left(last)
    if left then
      reply[#reply + 1] = last
      reply[#reply + 1] = left
      members_left = members_left - 1
    end
  end
until #entries < CHUNK
return reply
