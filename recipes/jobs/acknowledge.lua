-- Deletes a job whose work is done.
-- KEYS: as in queue.lua
-- ARGV: job id, claim
-- Returns: ok | lost
local remember_if_spare = include('store/spare.lua')
local allow_writes_when_full = include('store/memory.lua')
local records, held_job, delete_job = include('queue.lua')
local id, claim = ARGV[1], ARGV[2]

local job = held_job(id, claim)
if not job then
  return {'lost'}
end
allow_writes_when_full(records)
delete_job(job)
return remember_if_spare({'ok'})
