-- Removes a job, and returns the state that it was in, or ''.
-- ARGV: id
local job, state = load(ARGV[1]), ''
keep_working(records)
if job then
  state = state_of(job)
  remove(job)
end
return remember({'ok', state})
