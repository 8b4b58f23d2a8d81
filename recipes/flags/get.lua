-- Reads a flag, in the form that flags.lua describes.
-- KEYS: the namespace's flags
-- ARGV: name
-- Returns: ok, the flag | missing
local flags, name = KEYS[1], ARGV[1]

local flag = redis.call('HGET', flags, name)
return flag and {'ok', flag} or {'missing'}
