-- Claims jobs that are due. It works when memory is full, since only workers can empty a queue.
-- ARGV: the request's part of a claim, the most jobs, claim ttl in ms, payload bytes to stop at, 1 if the caller will wait
-- Returns: ok, and each job as deliver gives it; or none, and the ms until it is worth looking again
-- The receipt holds no payloads: it reads repeat, the claim, and the jobs' ids.
local claim, wanted = ARGV[1] .. string.format('%016d', now_us), tonumber(ARGV[2])
local ends, room = now_us + tonumber(ARGV[3]) * 1000, tonumber(ARGV[4])
keep_working(records)

local first = first_due()
if not first or first > now_us then
  if ARGV[5] == '1' then
    redis.call('SET', awaited, '', 'PX', AWAITED_FOR)
  end
  return {'none', first and math.ceil((first - now_us) / 1000) or AWAITED_FOR}
end

local reply, taken = {'ok'}, {'repeat', claim}
for _, set in ipairs({claimed, waiting}) do
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', set, '-inf', int(now_us), 'LIMIT', 0, ARGV[2])) do
    if wanted == 0 or room <= 0 then
      break
    end
    local job = load(id)
    lift(job)
    job.attempts, job.claim = job.attempts + 1, claim
    job.reason = job.attempts == job.most and 'the claim lapsed' or ''
    place(job, ends)
    append(taken, id)
    wanted, room = wanted - 1, room - deliver(reply, job, ends)
  end
end
remember(taken)
return reply
