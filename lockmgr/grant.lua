-- Adds holders to the record that record.lua describes.

local function place_of(offset, length)
  return string.format('%08d%05d', offset, length)
end

-- Writes the record afresh with one more holder, twice the slots that it needs, and no dead details.
local function rebuild(lock, slot, about, last)
  local whole = redis.call('GET', lock.key)
  local count = #lock.holders + 1
  local parts, offset = {string.sub(whole, 1, 5) .. string.format('%04d', 2 * count)}, HEADER + 2 * count * SLOT
  local abouts = {}
  for i = 1, count do
    local holder, front = lock.holders[i], slot
    abouts[i] = about
    if holder then
      local from = tonumber(field(lock, holder, 66, 73))
      front, abouts[i] = field(lock, holder, 1, 65), string.sub(whole, from + 1, from + tonumber(field(lock, holder, 74, 78)))
    end
    parts[i + 1] = front .. place_of(offset, #abouts[i])
    offset = offset + #abouts[i]
  end
  redis.call('SET', lock.key, table.concat(parts) .. string.rep('0', count * SLOT) .. table.concat(abouts), 'PXAT', int(last))
end

-- Adds a shared holder beside live ones. A rebuild comes only after as many bytes were appended as it copies.
local function join(lock, slot, about, expires)
  local last, live = expires, #lock.text + #about
  for _, holder in ipairs(lock.holders) do
    last, live = math.max(last, holder.expires), live + tonumber(field(lock, holder, 74, 78))
  end
  local length = redis.call('STRLEN', lock.key)
  if not lock.vacant or length > 2 * live or #lock.text > HEADER + 8 * SLOT * (#lock.holders + 1) then
    return rebuild(lock, slot, about, last)
  end
  redis.call('APPEND', lock.key, about)
  redis.call('SETRANGE', lock.key, int(lock.vacant), slot .. place_of(length, #about))
  redis.call('PEXPIREAT', lock.key, int(last))
end

-- The time is a floor, so fences go on rising even after Redis has lost the counter.
local function next_fence(key)
  local fence = int(math.max(tonumber(redis.call('GET', key) or '0') + 1, now_us))
  redis.call('SET', key, fence)
  return fence
end

-- Grants a lease, and returns its fence. `lock` is nil if there is no live holder.
local function grant(key, lock, fence_key, id, kind, ttl, about)
  local fence, expires = next_fence(fence_key), int(now + ttl)
  local slot = id .. expires .. '0' .. fence .. int(now)
  if lock then
    join(lock, slot, about, now + ttl)
  else
    redis.call('SET', key, kind .. '0001' .. slot .. place_of(HEADER + SLOT, #about) .. about, 'PXAT', expires)
  end
  return fence
end
