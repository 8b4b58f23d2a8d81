-- Replaces the entry that entry.lua describes.
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local entry_key, header_of, wake_waiters = include('entry.lua')

-- Overwrites an entry. The claim is kept in it, so that a repeat of its fill is recognised.
local function replace(old, claim, kind, version, ttl_ms, stale_ms, value)
  local new = {kind = kind, version = tonumber(version), claim = claim, claimed_until = 0}
  new.fresh_until = now + tonumber(ttl_ms)
  new.kept_until = new.fresh_until + tonumber(stale_ms)
  redis.call('SET', entry_key, header_of(new) .. value, 'PX', int(new.kept_until - now))
  wake_waiters(old)
end

export(replace)
