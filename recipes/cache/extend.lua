-- Makes a claim last for at least a TTL from now.
-- KEYS: entry
-- ARGV: claim, claim TTL in ms
-- Returns: ok | lost
local now = include('store/clock.lua')
local load_entry, save_header = include('entry.lua')
local claim, ttl_ms = ARGV[1], tonumber(ARGV[2])

local entry = load_entry()
if entry.claim ~= claim or entry.claimed_until == 0 then
  return {'lost'}
end
entry.claimed_until = math.max(entry.claimed_until, now + ttl_ms)
save_header(entry)
return {'ok'}
