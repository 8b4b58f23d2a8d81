-- A lock is one string, which expires with its last lease: a header, a table of slots, then each holder's details.
--   header  mode(1) max_holders(4) slots(4)      mode: x exclusive, b exclusive and bridged, s shared
--   slot    id(22) expires(13) revoked(1) fence(16) acquired(13) offset(8) length(5)
-- A slot whose time has passed is vacant. Slots are edited in place, so one holder's calls neither read nor rewrite
-- the others' details.
local HEADER, SLOT = 9, 78

-- The lock with its live holders, or nil if it has none. A holder's `at` is the offset of its slot.
local function load(key)
  local text = redis.call('GETRANGE', key, '0', '86')
  if text == '' then
    return nil
  end
  local size = HEADER + SLOT * number(text, 6, 9)
  if size > #text then
    text = redis.call('GETRANGE', key, '0', int(size - 1))
  end
  local lock = {key = key, text = text, mode = string.sub(text, 1, 1), holders = {}}
  for at = HEADER, size - 1, SLOT do
    local expires = number(text, at + 23, at + 35)
    if expires >= now then
      lock.holders[#lock.holders + 1] = {at = at, expires = expires}
    else
      lock.vacant = at
    end
  end
  return lock.holders[1] and lock
end

-- Part of a holder's slot, counted from 1.
local function field(lock, holder, from, to)
  return string.sub(lock.text, holder.at + from, holder.at + to)
end

-- The holder whose slot has `value` at position `from`: 1 for an id, 37 for a fence.
local function find(lock, from, value)
  for _, holder in ipairs(lock and lock.holders or {}) do
    if field(lock, holder, from, from + #value - 1) == value then
      return holder
    end
  end
end

local function details(lock, holder)
  local offset = tonumber(field(lock, holder, 66, 73))
  return redis.call('GETRANGE', lock.key, int(offset), int(offset + tonumber(field(lock, holder, 74, 78)) - 1))
end

-- Ends a lease. Returns its details if it was bridged, since they name a plain key to delete.
local function remove(lock, holder)
  local bridged = lock.mode == 'b' and details(lock, holder) or ''
  if #lock.holders == 1 then
    redis.call('DEL', lock.key)
    return bridged
  end
  local last = now + 1
  for _, other in ipairs(lock.holders) do
    last = other == holder and last or math.max(last, other.expires)
  end
  keep_working(lock.key)
  redis.call('SETRANGE', lock.key, int(holder.at + 22), '0000000000000')
  redis.call('PEXPIREAT', lock.key, int(last))
  return bridged
end
