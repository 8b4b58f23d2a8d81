-- Returns the ms that the claim has left.
-- ARGV: id, claim, claim ttl in ms
local job, ends = held(ARGV[1], ARGV[2])
if not job then
  return {'lost'}
end
ends = math.max(ends, now_us + tonumber(ARGV[3]) * 1000)
keep_working(records)
redis.call('ZADD', set_of(job), int(ends), job.id)
return {'ok', math.floor((ends - now_us) / 1000)}
