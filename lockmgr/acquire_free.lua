-- The shortcut of acquire.lua, for a lock that nobody holds, wants or watches. It writes what grant() would.
if ARGV[5] ~= 'ask' and redis.call('EXISTS', KEYS[1], KEYS[3], KEYS[4], KEYS[6]) == 0 then
  local clock = redis.call('TIME')
  local now_us = clock[1] .. string.sub('00000' .. clock[2], -6)
  local fence = now_us
  -- Fences have 16 digits, so they compare as texts.
  local last = redis.call('SET', KEYS[5], fence, 'GET')
  if last and last >= fence then
    fence = string.format('%d', last + 1)
    redis.call('SET', KEYS[5], fence)
  end
  local now, about = string.sub(now_us, 1, 13), ARGV[4]
  local expires = string.format('%d', now + ARGV[3])
  local place = string.format('00000087%05d', #about)
  redis.call('SET', KEYS[1], ARGV[2] .. '0001' .. ARGV[1] .. expires .. '0' .. fence .. now .. place .. about, 'PXAT', expires)
  return {'granted', fence, ARGV[3]}
end
