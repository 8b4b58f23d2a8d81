-- Returns how many events were trimmed from the start on, the id of the next page or '', then each id and payload.
-- ARGV: the first id or '', page size, the most bytes
local chunk = 16
local from, wanted, budget = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local missed = from == '' and 0 or trimmed_from(from)
if not missed then
  return {'no event'}
end
local reply = {'ok', missed, ''}
repeat
  local entries = redis.call('XRANGE', stream, from == '' and '-' or from, '+', 'COUNT', chunk)
  for _, entry in ipairs(entries) do
    if wanted == 0 or budget <= 0 then
      reply[3] = entry[1]
      return reply
    end
    reply[#reply + 1] = entry[1]
    reply[#reply + 1] = entry[2][2]
    from, wanted, budget = '(' .. entry[1], wanted - 1, budget - #entry[2][2]
  end
until #entries < chunk
return reply
