-- ARGV: the time and id of the job after which this page begins, or 0 and ''; page size; payload bytes to stop at
-- Returns: more|end, then each job's id, payload, attempts, reason and time of death
local after, last, room = ARGV[1], ARGV[2], tonumber(ARGV[4])
-- If that job has left, those that died in the same microsecond are listed again, so that none is missed.
local from = redis.call('ZCOUNT', doomed, '-inf', '(' .. after)
local time = redis.call('ZSCORE', doomed, last)
if time and tonumber(time) == tonumber(after) then
  from = redis.call('ZRANK', doomed, last) + 1
end

local dead = redis.call('ZCOUNT', doomed, '-inf', int(now_us))
local reply = {'end'}
for _, id in ipairs(redis.call('ZRANGE', doomed, from, from + tonumber(ARGV[3]) - 1)) do
  if from >= dead or room <= 0 then
    break
  end
  local job, data = load(id), payload(id)
  append(reply, id, data, job.attempts, job.reason, int(time_of(job)))
  from, room = from + 1, room - #data - #id - #job.reason
end
if from < dead then
  reply[1] = 'more'
end
return reply
