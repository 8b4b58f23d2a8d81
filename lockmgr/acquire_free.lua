-- The shortcut of acquire.lua, for a lock that nobody holds, wants or watches. It writes what grant() would.
if ARGV[4] ~= 'ask' and redis.call('EXISTS', KEYS[1], KEYS[3], KEYS[4], KEYS[6]) == 0 then
  local clock = redis.call('TIME')
  local fence = #clock[2] == 6 and clock[1] .. clock[2] or clock[1] .. string.sub('00000' .. clock[2], -6)
  local now = string.sub(fence, 1, 13)
  -- Fences have 16 digits, so they compare as texts.
  local last = redis.call('SET', KEYS[5], fence, 'GET')
  if last and last >= fence then
    fence = string.format('%d', last + 1)
    redis.call('SET', KEYS[5], fence)
  end
  local expires = string.format('%d', now + ARGV[2])
  redis.call('SET', KEYS[1], ARGV[1] .. expires .. '0' .. fence .. now .. ARGV[3], 'PXAT', expires)
  return '7:granted#' .. fence .. ':#' .. ARGV[2] .. ':'
end
