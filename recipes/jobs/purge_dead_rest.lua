-- Goes on with what purge_dead.lua has begun.
-- KEYS: as in queue.lua
-- ARGV: the time that it gave
-- Returns: done | more
local purge_slice = include('purging.lua')

local status = purge_slice(ARGV[1])
return {status}
