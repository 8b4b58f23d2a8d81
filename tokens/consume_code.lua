-- Compares a guess with the code that issue_code.lua stored. Wrong guesses are counted in a key of their own, which
-- outlives the code that they were made on. So no code faces more than its attempts, and a new one brings no more.
-- KEYS: code, wrong guesses
-- ARGV: hash of the guess
-- Returns: spent payload | wrong attempts-left | locked ms-to-wait | absent
local code = redis.call('GET', KEYS[1])
if not code then
  return {'absent'}
end
local most, wrong = number(code, 44, 46), tonumber(redis.call('GET', KEYS[2]) or '0')
if wrong >= most then
  return {'locked', redis.call('PTTL', KEYS[2]) + 1}
end
if string.sub(code, 1, 43) == ARGV[1] then
  redis.call('DEL', KEYS[1], KEYS[2])
  return remember({'spent', string.sub(code, 60)})
end

-- If full memory refused the count, that refusal would tell a wrong guess from a right one for free.
keep_working(KEYS[2])
redis.call('SET', KEYS[2], int(wrong + 1), 'PX', int(math.max(number(code, 47, 59), redis.call('PTTL', KEYS[2]))))
return remember({'wrong', most - wrong - 1})
