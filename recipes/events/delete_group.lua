-- KEYS: stream, hash, dead letters
-- ARGV: group
keep_working(meta)
if not load_group(ARGV[1]) then
  return remember({'absent'})
end
redis.call('XGROUP', 'DESTROY', stream, ARGV[1])
redis.call('HDEL', meta, 'g:' .. ARGV[1])
redis.call('UNLINK', KEYS[3])
wake_consumers()
if length == 0 and not next(progress()) then
  redis.call('UNLINK', stream, meta)
end
return remember({'deleted'})
