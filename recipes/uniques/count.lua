-- Estimates the size of a union, or of one slice more of it. The server carries the union from one slice to the next, so
-- that nothing is left in Redis if the call ends between them.
-- KEYS: scratch, days...
-- ARGV: the union so far or '', 1 if another slice follows
-- Returns: ok, the estimate | union, its bytes | whole (this store cannot give those, so send all the days at once)
-- The scratch key never outlives the script, so a Cluster does not start it while the slot moves.
local allow_writes_when_full = include('store/memory.lua')
local scratch, so_far, more_follow = KEYS[1], ARGV[1], ARGV[2] == '1'

allow_writes_when_full(scratch)
if so_far ~= '' then
  redis.call('SET', scratch, so_far)
end
-- PFCOUNT could take all the days, but the embedded store would add up their counts.
redis.call('PFMERGE', scratch, unpack(KEYS, 2))
local reply
if more_follow then
  -- In Redis a HyperLogLog is a string. In the embedded store it is not.
  local union = redis.pcall('GET', scratch)
  reply = type(union) == 'string' and {'union', union} or {'whole'}
else
  reply = {'ok', redis.call('PFCOUNT', scratch)}
end
redis.call('DEL', scratch)
return reply
