-- Reads a slice of the members that are online, in byte order.
-- KEYS: as in group.lua
-- ARGV: prefix, the member after which this slice begins or '', max members to give, max members to look at
-- Returns: ok, how many expired members remain, the member after which the next slice begins or '' at the end, then each
--          member and its ms left
local names, name_entry, member_of, time_left, count_expired = include('group.lua')
local prefix, last, members_left, looks = name_entry(ARGV[1]), ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])

local from = last == '' and '[' .. prefix or '(' .. name_entry(last)
-- No UTF-8 has the byte 255, so this is past every member with the prefix.
local to = '(' .. prefix .. string.char(255)
local reply = {'ok', count_expired(), ''}
for i, entry in ipairs(redis.call('ZRANGEBYLEX', names, from, to, 'LIMIT', 0, looks + 1)) do
  if members_left == 0 or i > looks then
    reply[3] = last
    break
  end
  last = member_of(entry)
  local left = time_left(last)
  if left then
    reply[#reply + 1] = last
    reply[#reply + 1] = left
    members_left = members_left - 1
  end
end
return reply
