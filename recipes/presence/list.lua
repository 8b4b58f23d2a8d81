-- Returns the member after which the next page begins, or '' at the end, then each online member and its time left.
-- ARGV: prefix, the member after which this page begins or '', page size, the most members to look at
local chunk = 100
local prefix, last, wanted, budget = entry(ARGV[1]), ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
-- No UTF-8 has the byte 255, so this is past every member with the prefix.
local to = '(' .. prefix .. string.char(255)
local reply = {'ok', ''}
repeat
  local from = last == '' and '[' .. prefix or '(' .. entry(last)
  local entries = redis.call('ZRANGEBYLEX', names, from, to, 'LIMIT', 0, chunk)
  for _, found in ipairs(entries) do
    if wanted == 0 or budget == 0 then
      reply[2] = last
      return reply
    end
    last, budget = string.sub(found, 2), budget - 1
    local left = remaining(last)
    if left then
      reply[#reply + 1] = last
      reply[#reply + 1] = left
      wanted = wanted - 1
    end
  end
until #entries < chunk
return reply
