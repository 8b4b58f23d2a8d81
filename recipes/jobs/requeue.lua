-- Makes a dead job due, with all its attempts.
-- ARGV: id
local job = load(ARGV[1])
keep_working(records)
if not job or state_of(job) ~= 'dead' then
  return remember({'alive'})
end
lift(job)
job.attempts, job.claim, job.reason = 0, NO_CLAIM, ''
place(job, now_us)
return remember({'requeued'})
