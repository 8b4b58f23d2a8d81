-- Reads the value of the entry that entry.lua describes.
local read_within_allowance = include('store/allowance.lua')
local now = include('store/clock.lua')
local entry_key, HEADER_LENGTH, NO_VALUE = include('entry.lua')

-- Whether the entry has a value of this version, fresh or stale.
local function is_readable(entry, version)
  return entry.kind ~= NO_VALUE and entry.version == version and entry.kept_until >= now
end

-- The reply to a read: ok, the claim won or '', then for a readable entry its kind, ms of freshness (below 0 if it is
-- stale) and value. For a value past the allowance, it is the reply that allowance.lua asks for.
local function read_reply(entry, version, claim)
  if not is_readable(entry, version) then
    return {'ok', claim}
  end
  local value, refusal = read_within_allowance(entry_key, HEADER_LENGTH)
  return refusal or {'ok', claim, entry.kind, entry.fresh_until - now, value}
end

export(is_readable, read_reply)
