-- A flag can be a kill switch, so it can be changed when Redis is full, and a late repeat must not undo a newer change even
-- then. But receipts must not fill Redis further without bound. So while there is no room for them, a namespace gets only
-- so many a minute, which is far more than people use. Any further change is made without one.
-- KEYS: the namespace's flags, the count of such receipts
local remember = include('store/receipt.lua')
local receipt_has_room = include('store/room.lua')

local RECEIPTS_A_MINUTE = 1000

local function remember_change(reply)
  if receipt_has_room() then
    return remember(reply)
  end
  local count = redis.call('INCRBY', KEYS[2], '1')
  if count == 1 then
    redis.call('PEXPIRE', KEYS[2], '60000')
  end
  return count <= RECEIPTS_A_MINUTE and remember(reply) or reply
end

export(remember_change)
