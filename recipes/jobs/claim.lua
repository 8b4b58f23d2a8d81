-- Claims jobs that are due, lapsed claims first. It works when Redis is full, since only workers can empty a queue.
-- KEYS: as in queue.lua
-- ARGV: the request's part of a claim, max jobs, claim TTL in ms, payload bytes to stop at, 1 if the caller will wait
-- Returns: ok, then each job as deliver writes it | none, ms until it is worth looking again | recovering ms cause
-- Payloads are too large for a receipt, so a repeat gets: repeat, the claim, the jobs' ids. resume.lua takes those.
local recovery_hold = include('store/hold.lua')
local hold_left, hold_cause = recovery_hold(KEYS[1])
if hold_left then
  return {'recovering', hold_left, hold_cause}
end

local remember = include('store/receipt.lua')
local now_us = include('store/clock.lua')
local int = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')
local records, waiting, claimed, awaited, AWAITED_MS = include('queue.lua')
local load_job, first_due, dequeue, enqueue, append, deliver = include('queue.lua')
local request, max_jobs, ttl_ms = ARGV[1], ARGV[2], tonumber(ARGV[3])
local bytes_left, will_wait = tonumber(ARGV[4]), ARGV[5] == '1'

allow_writes_when_full(records)
local first = first_due()
if not first or first > now_us then
  if will_wait then
    redis.call('SET', awaited, '', 'PX', AWAITED_MS)
  end
  return {'none', first and math.ceil((first - now_us) / 1000) or AWAITED_MS}
end

local claim, ends = request .. string.format('%016d', now_us), now_us + ttl_ms * 1000
local reply, receipt, jobs_left = {'ok'}, {'repeat', claim}, tonumber(max_jobs)
for _, set in ipairs({claimed, waiting}) do
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', set, '-inf', int(now_us), 'LIMIT', 0, max_jobs)) do
    if jobs_left == 0 or bytes_left <= 0 then
      break
    end
    local job = load_job(id)
    dequeue(job)
    job.attempts, job.claim = job.attempts + 1, claim
    job.reason = job.attempts == job.max_attempts and 'the claim lapsed' or ''
    enqueue(job, ends)
    append(receipt, id)
    jobs_left, bytes_left = jobs_left - 1, bytes_left - deliver(reply, job, ends)
  end
end
remember(receipt)
return reply
