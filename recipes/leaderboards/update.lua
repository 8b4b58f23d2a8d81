-- ARGV: member, score, set|add|best, ttl in ms or 0
-- Returns: changed|same index score, or overflow
-- A refusal is remembered too. Otherwise a late copy of the request could add what its caller was told was refused.
local member, score, mode = ARGV[1], ARGV[2], ARGV[3]
local created = redis.call('EXISTS', board) == 0
local before = redis.call('ZSCORE', board, member)

-- Arithmetic reads these texts, since the embedded store's tonumber does not know 1e+300.
if before and mode == 'add' then
  local sum = before + score
  if sum - sum ~= 0 then
    return remember({'overflow'})
  end
  redis.call('ZINCRBY', board, score, member)
elseif not before or mode == 'set' or score - before < 0 then
  redis.call('ZADD', board, score, member)
end

local after = redis.call('ZSCORE', board, member)
local reply = {after == before and 'same' or 'changed', redis.call('ZRANK', board, member), after}
if created and ARGV[4] ~= '0' then
  redis.call('PEXPIRE', board, ARGV[4])
end
return remember(reply)
