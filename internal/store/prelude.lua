-- Every script begins with this. Four rules hold in all of them:
--  * Redis does not roll back, so nothing that can fail comes after the first write.
--  * While a slot moves, a key that is gone cannot be touched again. So a script that can run then (one whose keys
--    can all exist at once) empties a key only with its last command on that key.
--  * When memory is full, Redis refuses only a first write that needs memory. Hence need_room and keep_working.
--  * An expiry can pass while a script runs, and setting it then deletes the key. So it comes after any edit in place.

local clock = redis.call('TIME')
local now_us = clock[1] * 1000000 + clock[2] -- Arithmetic reads a text once, and tonumber twice.
-- Times are milliseconds since 1970. As in Redis, a thing is live through the millisecond in which it expires.
local now = math.floor(now_us / 1000)

-- Lua's own conversion rounds to 14 digits.
local function int(n)
  return string.format('%d', n)
end

-- The fixed-width decimal field at from..to. The embedded store's arithmetic would read a leading zero as octal.
local function number(text, from, to)
  return tonumber(string.sub(text, from, to))
end

-- Fails if memory is full, and changes nothing. Call it before tidying up ahead of a write that stores new state.
local function need_room(key)
  redis.call('SET', key, '', redis.call('EXISTS', key) == 1 and 'NX' or 'XX')
end

-- Lets the rest of the script write even if memory is full, and changes nothing.
local function keep_working(key)
  redis.call('PEXPIREAT', key, '1', 'GT')
end

-- Tells every instance's listeners on topic to look again. A hint may be lost, so a refusal is no error.
local function wake(topic)
  redis.pcall('PUBLISH', 'tenure:v1:wake', topic)
end
