-- The stored form of an entry. The entry and the claim to fill it are ONE string, which is every script's only key. So
-- whatever removes or replaces the entry, eviction included, also ends the claim, and no second key has to survive for
-- a late fill to be refused. Times are in ms.
--
--   1      kind: v has a value, a is negative (the thing is absent), - has only a claim
--   2-11   format version
--   12-24  fresh until
--   25-37  kept until
--   38-75  the latest claim: 22 bytes that name its request, and 16 that differ for every grant
--   76-88  claimed until; 0 once the claim has filled the entry
--   89     w if somebody waits for the fill
--   90-    the value
local int, number_at = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')
local wake = include('store/wake.lua')

local entry_key = KEYS[1]
local HEADER_LENGTH, NO_VALUE, NO_CLAIM = 89, '-', string.rep('-', 38)

-- Reads all but the value. A missing key reads as an entry with neither value nor claim.
local function load_entry()
  local text = redis.call('GETRANGE', entry_key, 0, HEADER_LENGTH - 1)
  if text == '' then
    return {kind = NO_VALUE, version = 0, fresh_until = 0, kept_until = 0, claim = NO_CLAIM, claimed_until = 0}
  end
  return {
    stored = true, kind = string.sub(text, 1, 1), version = number_at(text, 2, 11),
    fresh_until = number_at(text, 12, 24), kept_until = number_at(text, 25, 37),
    claim = string.sub(text, 38, 75), claimed_until = number_at(text, 76, 88), awaited = string.sub(text, 89, 89) == 'w',
  }
end

local function header_of(e)
  return string.format('%s%010d%013d%013d%s%013d%s',
    e.kind, e.version, e.fresh_until, e.kept_until, e.claim, e.claimed_until, e.awaited and 'w' or '-')
end

-- Writes the header and leaves the value. Only a new key needs memory.
local function save_header(entry)
  if entry.stored then
    allow_writes_when_full(entry_key)
  end
  redis.call('SETRANGE', entry_key, 0, header_of(entry))
  redis.call('PEXPIREAT', entry_key, int(math.max(entry.kept_until, entry.claimed_until)))
end

-- Whether the entry's latest claim is this one. A claim may be given whole, or as just its request's part.
local function has_claim(entry, claim)
  return string.sub(entry.claim, 1, #claim) == claim
end

local function wake_waiters(entry)
  if entry.awaited then
    wake(entry_key)
  end
end

-- Ends the claim without a fill, so that a waiter can claim the entry.
local function release_claim(entry)
  wake_waiters(entry)
  entry.claim, entry.claimed_until, entry.awaited = NO_CLAIM, 0, false
  save_header(entry)
end

export(entry_key, HEADER_LENGTH, NO_VALUE, NO_CLAIM)
export(load_entry, header_of, save_header, has_claim, wake_waiters, release_claim)
