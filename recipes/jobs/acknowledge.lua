-- ARGV: id, claim
local job = held(ARGV[1], ARGV[2])
if not job then
  return {'lost'}
end
keep_working(records)
remove(job)
return remember({'ok'})
