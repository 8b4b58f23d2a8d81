-- Returns the id of the next page or '', then the dead letters as they are stored.
-- ARGV: group, the first id or '', page size, the most bytes
local chunk = 16
local from, wanted, budget = int(sequence(ARGV[2] == '' and '0-0' or ARGV[2])), tonumber(ARGV[3]), tonumber(ARGV[4])
local reply = {'ok', ''}
repeat
  local letters = redis.call('ZRANGEBYSCORE', dead, from, '+inf', 'LIMIT', 0, chunk)
  for _, letter in ipairs(letters) do
    local id = string.match(letter, '^%S+')
    if wanted == 0 or budget <= 0 then
      reply[2] = id
      return reply
    end
    reply[#reply + 1] = letter
    from, wanted, budget = int(sequence(id) + 1), wanted - 1, budget - #letter
  end
until #letters < chunk
return reply
