-- Ends a claim without a fill, so that a waiter can claim the entry.
-- KEYS: entry
-- ARGV: a claim, or the request's part of one
-- Returns: ok
local load_entry, has_claim, release_claim = include('entry.lua')
local claim = ARGV[1]

local entry = load_entry()
if entry.claimed_until > 0 and has_claim(entry, claim) then
  release_claim(entry)
end
return {'ok'}
