-- Puts a member online.
-- ARGV: member, ttl in ms, the most members online
local member = ARGV[1]
if remaining(member) then
  keep_working(expiries)
elseif count() >= tonumber(ARGV[3]) then
  return {'limit'}
end
redis.call('ZADD', expiries, int(now + tonumber(ARGV[2])), member)
redis.call('ZADD', names, '0', entry(member))

-- Heartbeats drop expired members faster than they add any, and never so many that Redis stalls.
local expired = redis.call('ZRANGEBYSCORE', expiries, '-inf', '(' .. int(now), 'LIMIT', 0, 100)
if #expired > 0 then
  remove(expired)
end
fit_group()
return {'ok'}
