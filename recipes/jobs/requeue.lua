-- Makes a dead job due, with all its attempts.
-- KEYS: as in queue.lua
-- ARGV: job id
-- Returns: requeued | alive (also if there is no such job)
local remember = include('store/receipt.lua')
local now_us = include('store/clock.lua')
local allow_writes_when_full = include('store/memory.lua')
local records, NO_CLAIM, load_job, state_of, dequeue, enqueue = include('queue.lua')
local id = ARGV[1]

local job = load_job(id)
allow_writes_when_full(records)
if not job or state_of(job) ~= 'dead' then
  return remember({'alive'})
end
dequeue(job)
job.attempts, job.claim, job.reason = 0, NO_CLAIM, ''
enqueue(job, now_us)
return remember({'requeued'})
