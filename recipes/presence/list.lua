-- Returns the member after which the next page begins, or '' at the end, then each online member and its time left.
-- ARGV: the two ends of a range of names, page size, the most names to look at
local chunk = 100
local reply, from, wanted, budget = {'ok', ''}, ARGV[1], tonumber(ARGV[3]), tonumber(ARGV[4])
repeat
  local members = redis.call('ZRANGEBYLEX', names, from, ARGV[2], 'LIMIT', 0, chunk)
  for _, member in ipairs(members) do
    if wanted == 0 or budget == 0 then
      reply[2] = string.sub(from, 2)
      return reply
    end
    local left = remaining(member)
    if left then
      reply[#reply + 1] = member
      reply[#reply + 1] = left
      wanted = wanted - 1
    end
    from, budget = '(' .. member, budget - 1
  end
until #members < chunk
return reply
