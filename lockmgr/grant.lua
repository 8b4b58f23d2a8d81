-- Adds holders to the record that record.lua describes.
local now, now_us = include('store/clock.lua')
local int = include('store/numbers.lua')
local HEADER, SLOT, lease_fields, details_offset, details_length = include('record.lua')
local new_lease_fields, location_fields = include('record.lua')

-- Takes the holder's id and details out of the two parts of a record that the server sends: see acquire.lua.
local function read_request(first_part, last_part)
  return string.sub(first_part, HEADER + 1), string.sub(last_part, 14)
end

-- Writes the record afresh with one more holder, twice the slots that it needs, and no details of past holders.
local function rebuild(lock, new_lease, new_details, last_expiry)
  local old_record = redis.call('GET', lock.key)
  local count = #lock.holders + 1
  local slots, details, offset = {}, {}, HEADER + 2 * count * SLOT
  for i = 1, count do
    local holder, lease = lock.holders[i], new_lease
    details[i] = new_details
    if holder then
      local from = details_offset(lock, holder)
      lease = lease_fields(lock, holder)
      details[i] = string.sub(old_record, from + 1, from + details_length(lock, holder))
    end
    slots[i] = lease .. location_fields(offset, #details[i])
    offset = offset + #details[i]
  end
  local header, vacant = lock.policy .. string.format('%04d', 2 * count), string.rep('0', count * SLOT)
  redis.call('SET', lock.key, header .. table.concat(slots) .. vacant .. table.concat(details), 'PXAT', int(last_expiry))
end

-- Adds a shared holder beside live ones. It rebuilds the record only when that is full or mostly waste, so the copying
-- is spread over as many bytes of appends.
local function add_holder(lock, lease, details, expires)
  local last_expiry, live_bytes = expires, #lock.text + #details
  for _, holder in ipairs(lock.holders) do
    last_expiry, live_bytes = math.max(last_expiry, holder.expires), live_bytes + details_length(lock, holder)
  end
  local length = redis.call('STRLEN', lock.key)
  if not lock.vacant or length > 2 * live_bytes or #lock.text > HEADER + 8 * SLOT * (#lock.holders + 1) then
    return rebuild(lock, lease, details, last_expiry)
  end
  redis.call('APPEND', lock.key, details)
  redis.call('SETRANGE', lock.key, int(lock.vacant), lease .. location_fields(length, #details))
  redis.call('PEXPIREAT', lock.key, int(last_expiry))
end

-- A fence is never below the time in microseconds, so fences go on rising even after Redis has lost the counter.
local function next_fence(counter_key)
  local fence = int(math.max(tonumber(redis.call('GET', counter_key) or '0') + 1, now_us))
  redis.call('SET', counter_key, fence)
  return fence
end

-- Grants a lease, and returns its fence. `lock` is nil if there is no live holder.
local function grant(key, lock, counter_key, id, policy, ttl, details)
  local fence, expires = next_fence(counter_key), now + ttl
  local lease = new_lease_fields(id, expires, fence)
  if lock then
    add_holder(lock, lease, details, expires)
  else
    local slot = lease .. location_fields(HEADER + SLOT, #details)
    redis.call('SET', key, policy .. '0001' .. slot .. details, 'PXAT', int(expires))
  end
  return fence
end

export(read_request, grant)
