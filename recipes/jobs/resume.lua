-- Answers a repeated claim with the jobs that it still holds, and the time that each really has left.
-- KEYS: as in queue.lua
-- ARGV: claim, job ids...
-- Returns: ok, then each job as deliver writes it
local held_job, deliver = include('queue.lua')
local claim, ids = ARGV[1], {unpack(ARGV, 2)}

local reply = {'ok'}
for _, id in ipairs(ids) do
  local job, ends = held_job(id, claim)
  if job then
    deliver(reply, job, ends)
  end
end
return reply
