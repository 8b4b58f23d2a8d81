-- The shortcut of token_bucket.lua and use.lua, where neither the cost nor the bucket has parts. It writes what they would.
if ARGV[3] == '0' then
  local bucket = redis.call('GET', KEYS[1])
  if not bucket or string.sub(bucket, 17) == '0' then
    local clock = redis.call('TIME')
    local now_us = clock[1] * 1000000 + clock[2]
    local debt = bucket and string.sub(bucket, 1, 16) - now_us or 0
    if debt < 0 then
      debt = 0
    end
    local new_debt = debt + ARGV[2]
    local wait = new_debt - ARGV[4]
    if wait <= 0 then
      local reply, full_at = string.format('7:allowed#0:#%d:#0:', new_debt), now_us + new_debt
      -- This gives an earlier receipt, or an error if memory is full. Either leaves the answer to the script below.
      if not redis.pcall('SET', KEYS[2], ARGV[6] .. reply, 'PX', ARGV[7], 'NX', 'GET') then
        redis.call('SET', KEYS[1], string.format('%016d0', full_at), 'PXAT', string.format('%d', full_at / 1000 + 1))
        return reply
      end
    elseif not redis.call('GET', KEYS[2]) then
      return string.format('7:refused#%d:#%d:#0:', wait, debt)
    end
  end
end
