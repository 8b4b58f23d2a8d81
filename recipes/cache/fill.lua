-- Stores what was loaded under a claim. A lapsed claim is good for as long as it is in the entry, since that shows
-- that nothing has been set or deleted since its grant.
-- KEYS: entry
-- ARGV: kind, version, TTL in ms, stale TTL in ms, value, claim
-- Returns: ok | lost | no room (and the claim is released)
local no_room = include('store/reserve.lua')
local out_of_memory = include('store/memory.lua')
local entry_key, load_entry, release_claim = include('entry.lua')
local replace = include('replace.lua')
local kind, version, ttl_ms, stale_ms, value, claim = unpack(ARGV)

local entry = load_entry()
if entry.claim ~= claim then
  return {'lost'}
end
if entry.claimed_until > 0 then
  if no_room() or out_of_memory(entry_key) then
    release_claim(entry)
    return {'no room'}
  end
  replace(entry, claim, kind, version, ttl_ms, stale_ms, value)
end
return {'ok'}
