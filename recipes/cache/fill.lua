-- ARGV: the content, as replace takes it; claim
-- A claim that has lapsed is good for as long as it is in the entry: nothing has been set or deleted since its grant.
local e = load()
if e.claim ~= ARGV[6] then
  return {'lost'}
end
if e.claimed > 0 then
  replace(e, e.claim)
end
return {'ok'}
