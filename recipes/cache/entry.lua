-- An entry and the claim to fill it are ONE string, KEYS[1]. So whatever removes or replaces the entry, eviction
-- included, also ends the claim, and no second key has to survive for a late fill to be refused.
--
--   1      kind: v has a value, a is negative, - has only a claim
--   2-11   format version
--   12-24  fresh until
--   25-37  kept until
--   38-75  the latest claim: 22 bytes that name its request, and 16 that differ for every grant
--   76-88  claimed until; 0 once the claim has filled the entry
--   89     w if somebody waits for the fill
--   90-    the value
local key, HEADER, NO_CLAIM = KEYS[1], 89, string.rep('-', 38)

local function blank()
  return {kind = '-', version = 0, fresh = 0, kept = 0, claim = NO_CLAIM, claimed = 0, awaited = false}
end

local function load()
  local text = redis.call('GETRANGE', key, 0, HEADER - 1)
  if text == '' then
    return blank()
  end
  return {
    stored = true, kind = string.sub(text, 1, 1), version = number(text, 2, 11),
    fresh = number(text, 12, 24), kept = number(text, 25, 37),
    claim = string.sub(text, 38, 75), claimed = number(text, 76, 88), awaited = string.sub(text, 89, 89) == 'w',
  }
end

local function header(e)
  return string.format('%s%010d%013d%013d%s%013d%s', e.kind, e.version, e.fresh, e.kept, e.claim, e.claimed, e.awaited and 'w' or '-')
end

-- Writes the header and leaves the value. Only a new key needs memory.
local function save(e)
  if e.stored then
    keep_working(key)
  end
  redis.call('SETRANGE', key, 0, header(e))
  redis.call('PEXPIREAT', key, int(math.max(e.kept, e.claimed)))
end

local function wake_waiters(e)
  if e.awaited then
    wake(key)
  end
end

local function readable(e, version)
  return e.kind ~= '-' and e.version == tonumber(version) and e.kept >= now
end

-- The reply to a read: status, detail, and if there is an entry its kind, ms of freshness (below 0 if stale) and value.
local function answer(status, detail, e, version)
  if not readable(e, version) then
    return {status, detail}
  end
  return {status, detail, e.kind, e.fresh - now, redis.call('GETRANGE', key, HEADER, -1)}
end

-- Replaces old with the content in ARGV[1..5]: kind, version, ttl in ms, stale ttl in ms, value.
local function replace(old, claim)
  local e = blank()
  e.kind, e.version, e.fresh, e.claim = ARGV[1], tonumber(ARGV[2]), now + tonumber(ARGV[3]), claim
  e.kept = e.fresh + tonumber(ARGV[4])
  redis.call('SET', key, header(e) .. ARGV[5], 'PX', int(e.kept - now))
  wake_waiters(old)
end
