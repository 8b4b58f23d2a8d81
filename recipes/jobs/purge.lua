-- Deletes a whole queue. Redis frees a large key in the background, so this takes no longer for a long one.
-- KEYS: as in queue.lua
-- Returns: ok, how many jobs there were
local remember, remember_if_room = include('store/receipt.lua')
local records, waiting, claimed, exhausted = include('queue.lua')

local jobs = redis.call('HLEN', records) / 2
if jobs == 0 then
  return remember_if_room({'ok', 0})
end
redis.call('UNLINK', records, waiting, claimed, exhausted)
return remember({'ok', jobs})
