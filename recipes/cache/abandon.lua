-- ARGV: a claim, or the request's part of one
local e = load()
if e.claimed > 0 and string.sub(e.claim, 1, #ARGV[1]) == ARGV[1] then
  wake_waiters(e)
  e.claim, e.claimed, e.awaited = NO_CLAIM, 0, false
  save(e)
end
return {'ok'}
