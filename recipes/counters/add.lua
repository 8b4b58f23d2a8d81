-- Adds to a counter within bounds. Lua's numbers stop being exact at 2^53, so they only compare: Redis does the sum
-- that is stored, and values leave as digits.
-- KEYS: counter
-- ARGV: delta, min or '', max or '', whether to clamp, ttl or 0
-- Returns: added|under|over|refused|overflow value-before
-- A refusal is remembered too. Otherwise a late copy of the request could add what its caller was told was refused.

-- A wide number is billions and a rest, each of them exact and with the number's sign.
local function wide(text)
  local sign, digits = string.match(text, '^(%-?)(%d+)$')
  return {tonumber(sign .. '0' .. string.sub(digits, 1, -10)), tonumber(sign .. string.sub(digits, -9))}
end

local function plus(a, b)
  return {a[1] + b[1], a[2] + b[2]}
end

-- The difference is rounded only when it is far from zero, so its sign is right.
local function less(a, b)
  return (a[1] - b[1]) * 1000000000 + (a[2] - b[2]) < 0
end

local least, most = {-9223372036, -854775808}, {9223372036, 854775807}
local function fits(n)
  return not less(n, least) and not less(most, n)
end

local stored = redis.call('GET', KEYS[1])
local before = stored or '0'
local value = wide(before)
local sum = plus(value, wide(ARGV[1]))

local status, bound = 'added', nil
if ARGV[2] ~= '' and less(sum, wide(ARGV[2])) then
  status, bound = 'under', ARGV[2]
elseif ARGV[3] ~= '' and less(wide(ARGV[3]), sum) then
  status, bound = 'over', ARGV[3]
end

if bound and ARGV[4] ~= '1' then
  return remember({'refused', before})
end
-- With a bound, it is the change that may not fit.
if not fits(bound and plus(wide(bound), {-value[1], -value[2]}) or sum) then
  return remember({'overflow', before})
end

if bound then
  redis.call('SET', KEYS[1], bound, 'KEEPTTL')
else
  redis.call('INCRBY', KEYS[1], ARGV[1])
end
if not stored and ARGV[5] ~= '0' then
  redis.call('PEXPIRE', KEYS[1], ARGV[5])
end
return remember({status, before})
