-- KEYS: the namespace's flags
-- ARGV: name
local flag = redis.call('HGET', KEYS[1], ARGV[1])
return flag and {'ok', flag} or {'missing'}
