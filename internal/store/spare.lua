-- Working off a backlog has to go on when Redis is full, but must not fill it further with what it could do without. Such
-- scripts run too often to ask Redis for its memory each time, so they ask as seldom as reserve.lua does, until one of
-- them finds no room. That one tells Store.Run, and from then on they all ask.
local remember = include('store/receipt.lua')
local size_to_check = include('store/reserve.lua')
local receipt_has_room = include('store/room.lua')

local found_spare_room

local function has_spare_room()
  if found_spare_room == nil then
    found_spare_room = size_to_check == '0' or receipt_has_room()
  end
  return found_spare_room
end

-- A script that has asked has_spare_room returns through this. Store.Run takes the added word off again.
local function report_room(reply)
  if found_spare_room == false then
    table.insert(reply, 1, 'no spare room')
  end
  return reply
end

-- Is remember_if_room for an everyday script. The receipt is the reply itself, unless another is given.
local function remember_if_spare(reply, receipt)
  if has_spare_room() then
    remember(receipt or reply)
  end
  return report_room(reply)
end

export(has_spare_room, report_room, remember_if_spare)
