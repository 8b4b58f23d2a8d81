-- Reads a page of dead jobs, oldest first.
-- KEYS: as in queue.lua
-- ARGV: time of death and id of the previous page's last job (or 0 and ''), page size, bytes to stop at
-- Returns: more | end, then each job's id, payload, attempts, reason and time of death
local now_us = include('store/clock.lua')
local int = include('store/numbers.lua')
local exhausted, load_job, payload_of, time_of, append = include('queue.lua')
local last_time, last_id, page_size, bytes_left = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])

-- If the last job has left since, those that died in the same microsecond are listed again, so that none is missed.
local rank = redis.call('ZCOUNT', exhausted, '-inf', '(' .. last_time)
local time = redis.call('ZSCORE', exhausted, last_id)
if time and tonumber(time) == tonumber(last_time) then
  rank = redis.call('ZRANK', exhausted, last_id) + 1
end

local dead = redis.call('ZCOUNT', exhausted, '-inf', int(now_us))
local reply = {'end'}
for _, id in ipairs(redis.call('ZRANGE', exhausted, rank, rank + page_size - 1)) do
  if rank >= dead or bytes_left <= 0 then
    break
  end
  local job = load_job(id)
  local payload = payload_of(job)
  append(reply, id, payload, job.attempts, job.reason, int(time_of(job)))
  rank, bytes_left = rank + 1, bytes_left - #payload - #id - #job.reason
end
if rank < dead then
  reply[1] = 'more'
end
return reply
