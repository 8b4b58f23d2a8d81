-- ARGV: claim, claim ttl in ms
local e = load()
if e.claim ~= ARGV[1] or e.claimed == 0 then
  return {'lost'}
end
e.claimed = math.max(e.claimed, now + tonumber(ARGV[2]))
save(e)
return {'ok'}
