-- A lock is one string, which expires with its last lease: a header, a table of slots, then each holder's details.
--   header  mode(1) max_holders(4) slots(4)      mode: x exclusive, b exclusive and bridged, s shared
--   slot    id(22) expires(13) revoked(1) fence(16) acquired(13) offset(8) length(5)
-- Mode and max_holders together are the lock's policy. Offset and length locate the holder's details. A slot whose time
-- has passed is vacant. Slots are edited in place, so one holder's calls neither read nor rewrite the others' details.
local now = include('store/clock.lua')
local int, number_at = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')

local HEADER, SLOT = 9, 78

-- Reads the header at the start of a record: policy, mode, max_holders.
local function read_policy(text)
  return string.sub(text, 1, 5), string.sub(text, 1, 1), number_at(text, 2, 5)
end

-- Returns the lock with its live holders, or nil if it has none. A holder's `at` is the offset of its slot.
local function load_lock(key)
  local text = redis.call('GETRANGE', key, '0', '86') -- The header and one slot, which is all that most locks have.
  if text == '' then
    return nil
  end
  local size = HEADER + SLOT * number_at(text, 6, 9)
  if size > #text then
    text = redis.call('GETRANGE', key, '0', int(size - 1))
  end
  local lock = {key = key, text = text, holders = {}}
  lock.policy, lock.mode, lock.max_holders = read_policy(text)
  for at = HEADER, size - 1, SLOT do
    local expires = number_at(text, at + 23, at + 35)
    if expires >= now then
      lock.holders[#lock.holders + 1] = {at = at, expires = expires}
    else
      lock.vacant = at
    end
  end
  return lock.holders[1] and lock
end

local function slot_text(lock, holder, from, to) return string.sub(lock.text, holder.at + from, holder.at + to) end
local function id_of(lock, holder) return slot_text(lock, holder, 1, 22) end
local function is_revoked(lock, holder) return slot_text(lock, holder, 36, 36) == '1' end
local function fence_of(lock, holder) return slot_text(lock, holder, 37, 52) end
local function acquired_at(lock, holder) return slot_text(lock, holder, 53, 65) end
local function lease_fields(lock, holder) return slot_text(lock, holder, 1, 65) end
local function details_offset(lock, holder) return tonumber(slot_text(lock, holder, 66, 73)) end
local function details_length(lock, holder) return tonumber(slot_text(lock, holder, 74, 78)) end

-- These two write the halves of a slot.
local function new_lease_fields(id, expires, fence) return id .. int(expires) .. '0' .. fence .. int(now) end
local function location_fields(offset, length) return string.format('%08d%05d', offset, length) end

-- Returns the holder for which an accessor, such as id_of, gives the value. The lock may be nil.
local function find_holder(lock, accessor, value)
  for _, holder in ipairs(lock and lock.holders or {}) do
    if accessor(lock, holder) == value then
      return holder
    end
  end
end

local function read_details(lock, holder)
  local offset = details_offset(lock, holder)
  return redis.call('GETRANGE', lock.key, int(offset), int(offset + details_length(lock, holder) - 1))
end

-- The details of a bridged lease name its redislock key, which the server extends or deletes along with the lease.
local function details_if_bridged(lock, holder)
  return lock.mode == 'b' and read_details(lock, holder) or ''
end

-- Changes the slot only. The caller sets the key's expiry afterwards.
local function set_expiry(lock, holder, digits)
  redis.call('SETRANGE', lock.key, int(holder.at + 22), digits)
end

-- Marks a lease as revoked. Its details move to the end of the record, so that the reason can follow them.
local function set_revoked(lock, holder, reason)
  local details = read_details(lock, holder) .. reason
  local location = location_fields(redis.call('APPEND', lock.key, details) - #details, #details)
  redis.call('SETRANGE', lock.key, int(holder.at + 35), '1' .. slot_text(lock, holder, 37, 65) .. location)
end

-- Ends a lease, and returns its details if it was bridged.
local function end_lease(lock, holder)
  local details = details_if_bridged(lock, holder)
  if #lock.holders == 1 then
    redis.call('DEL', lock.key)
    return details
  end
  local last_expiry = now + 1
  for _, other in ipairs(lock.holders) do
    last_expiry = other == holder and last_expiry or math.max(last_expiry, other.expires)
  end
  allow_writes_when_full(lock.key)
  set_expiry(lock, holder, '0000000000000')
  redis.call('PEXPIREAT', lock.key, int(last_expiry))
  return details
end

export(load_lock, find_holder, id_of, is_revoked, fence_of, acquired_at, read_details, details_if_bridged)
export(set_expiry, set_revoked, end_lease)
export(HEADER, SLOT, read_policy, lease_fields, details_offset, details_length, new_lease_fields, location_fields)
