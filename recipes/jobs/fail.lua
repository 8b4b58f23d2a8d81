-- Ends an attempt.
-- ARGV: id, claim, reason (never empty), backoff in ms or -1 for the default, 1 if the job is to die now
local job = held(ARGV[1], ARGV[2])
if not job then
  return {'lost'}
end
keep_working(records)
lift(job)
job.claim = NO_CLAIM
if ARGV[5] == '1' or job.attempts == job.most then
  job.reason = ARGV[3]
  place(job, now_us)
  return remember({'dead'})
end
local backoff = tonumber(ARGV[4])
if backoff < 0 then
  backoff = math.min(2 ^ (job.attempts - 1), 3600) * 1000
end
place(job, now_us + backoff * 1000)
return remember({'ok'})
