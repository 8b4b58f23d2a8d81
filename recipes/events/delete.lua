-- Deletes a stream that has no groups.
-- KEYS: as in stream.lua
-- Returns: deleted | absent | in use
local remember = include('store/receipt.lua')
local stream, state, backlogs = include('stream.lua')

if next(backlogs()) then
  return {'in use'}
end
return remember({redis.call('UNLINK', stream, state) > 0 and 'deleted' or 'absent'})
