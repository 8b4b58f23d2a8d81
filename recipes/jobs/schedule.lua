-- Adds a job.
-- KEYS: as in queue.lua
-- ARGV: job id, payload, max attempts, delay in ms, due time in microseconds or 0, the longest delay in ms
-- Returns: ok | duplicate | far (the due time is beyond the longest delay) | no room
local remember = include('store/receipt.lua')
local no_room = include('store/reserve.lua')
local now_us = include('store/clock.lua')
local load_job, create_job = include('queue.lua')
local id, payload, max_attempts = ARGV[1], ARGV[2], tonumber(ARGV[3])
local delay_ms, due_at, max_delay_ms = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])

local due = math.max(now_us + delay_ms * 1000, due_at)
if due > now_us + max_delay_ms * 1000 then
  return {'far'}
end
local refusal = no_room()
if refusal then
  return refusal
end
if load_job(id) then
  -- Without a receipt, a late copy of this request could add the job again once the first one is done.
  return remember({'duplicate'})
end
create_job(id, payload, max_attempts, due)
return remember({'ok'})
