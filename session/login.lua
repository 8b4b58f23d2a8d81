-- The second step of a login: stores the session under its subject. The old token is spent, so neither full memory nor
-- a full index may refuse this.
-- KEYS: as in begin.lua
-- ARGV: as in begin.lua, end of life, version
-- Returns: begun sealed-token VIEW ended-ids... | absent
local ends = tonumber(ARGV[7])
if ends <= now then
  return {'absent'}
end
keep_working(KEYS[1])
return begin(ends, tonumber(ARGV[8]))
