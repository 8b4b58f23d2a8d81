-- Ends a claim without a fill, so that a waiter can claim the entry.
-- KEYS: entry
-- ARGV: a claim, or the request's part of one
-- Returns: ok
local NO_CLAIM, load_entry, save_header, has_claim, wake_waiters = include('entry.lua')
local claim = ARGV[1]

local entry = load_entry()
if entry.claimed_until > 0 and has_claim(entry, claim) then
  wake_waiters(entry)
  entry.claim, entry.claimed_until, entry.awaited = NO_CLAIM, 0, false
  save_header(entry)
end
return {'ok'}
