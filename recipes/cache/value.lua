-- Reads and replaces the value of the entry that entry.lua describes.
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local entry_key, NO_VALUE, load_value, header_of, wake_waiters = include('entry.lua')

-- Whether the entry has a value of this version, fresh or stale.
local function is_readable(entry, version)
  return entry.kind ~= NO_VALUE and entry.version == version and entry.kept_until >= now
end

-- The reply to a read: ok, the claim won or '', then for a readable entry its kind, ms of freshness (below 0 if it is
-- stale) and value.
local function read_reply(entry, version, claim)
  if not is_readable(entry, version) then
    return {'ok', claim}
  end
  return {'ok', claim, entry.kind, entry.fresh_until - now, load_value()}
end

-- Overwrites an entry. The claim is kept in it, so that a repeat of its fill is recognised.
local function replace(old, claim, kind, version, ttl_ms, stale_ms, value)
  local new = {kind = kind, version = tonumber(version), claim = claim, claimed_until = 0}
  new.fresh_until = now + tonumber(ttl_ms)
  new.kept_until = new.fresh_until + tonumber(stale_ms)
  redis.call('SET', entry_key, header_of(new) .. value, 'PX', int(new.kept_until - now))
  wake_waiters(old)
end

export(is_readable, read_reply, replace)
