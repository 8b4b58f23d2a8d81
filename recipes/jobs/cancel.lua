-- Deletes a job, whatever its state.
-- KEYS: as in queue.lua
-- ARGV: job id
-- Returns: ok, the state that the job was in or ''
local remember, remember_if_room = include('store/receipt.lua')
local allow_writes_when_full = include('store/memory.lua')
local records, load_job, state_of, delete_job = include('queue.lua')
local id = ARGV[1]

local job = load_job(id)
allow_writes_when_full(records)
if not job then
  return remember_if_room({'ok', ''})
end
local state = state_of(job)
delete_job(job)
return remember({'ok', state})
