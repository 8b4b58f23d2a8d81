-- Reads an entry, and claims nothing.
-- KEYS: entry
-- ARGV: version
-- Returns: what read_reply gives
local load_entry = include('entry.lua')
local read_reply = include('read.lua')
local version = tonumber(ARGV[1])

return read_reply(load_entry(), version, '')
