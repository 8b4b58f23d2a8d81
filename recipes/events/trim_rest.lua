-- Goes on with what trim.lua has begun.
-- KEYS: as in stream.lua
-- ARGV: the goal and the time that it gave, 1 to force
-- Returns: what trim_slice gives
local stream, length = include('stream.lua')
local trim_slice = include('trimming.lua')
local goal, newest_ms, force = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3] == '1'

-- If the stream has been deleted and made again, it counts from 1 again, and the goal would mean other events.
local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
if not oldest or tonumber(string.match(oldest[1], '^%d+')) > newest_ms then
  return {'done', goal, length, ''}
end
return {trim_slice(goal, force)}
