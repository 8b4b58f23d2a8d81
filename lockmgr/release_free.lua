-- The shortcut of release.lua, for an exclusive lock that nobody wants or watches. Its key expires with its one lease,
-- so no clock is needed.
if not KEYS[4] and redis.call('EXISTS', KEYS[3]) == 0 and redis.call('GETRANGE', KEYS[1], '0', '30') == 'x00000001' .. ARGV[1] then
  redis.call('DEL', KEYS[1])
  return '8:released0:'
end
