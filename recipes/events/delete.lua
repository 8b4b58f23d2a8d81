-- Deletes a stream that has no groups.
-- KEYS: as in stream.lua
-- Returns: deleted | absent | in use
local remember, remember_if_room = include('store/receipt.lua')
local stream, state = include('stream.lua')
local backlogs = include('backlogs.lua')

if next(backlogs()) then
  return {'in use'}
end
return redis.call('UNLINK', stream, state) > 0 and remember({'deleted'}) or remember_if_room({'absent'})
