-- When Redis is out of memory, it judges a script by its first write. If that write needs memory, the script fails.
-- If it does not, as with a delete, every later write is allowed. These functions make that first write on purpose,
-- and none changes anything. Each takes any one of the script's keys.

-- Fails the script if Redis is out of memory. Call it before tidying up, if the script goes on to store new state.
local function need_room(key)
  redis.call('SET', key, '', redis.call('EXISTS', key) == 1 and 'NX' or 'XX')
end

-- Lets the rest of the script write even if Redis is out of memory. Renewals and releases must not fail for that.
local function allow_writes_when_full(key)
  redis.call('PEXPIREAT', key, '1', 'GT')
end

-- Is need_room for a script that has something else to do when Redis is out of memory. The key must exist.
local function out_of_memory(key)
  local reply = redis.pcall('SET', key, '', 'NX')
  return type(reply) == 'table' and reply.err ~= nil
end

export(need_room, allow_writes_when_full, out_of_memory)
