-- What Use does under every algorithm. It includes the receipt, so a script includes this file first.
local remember = include('store/receipt.lua')
local no_room_for_limits = include('store/reserve.lua')

-- Takes what an algorithm's check function returns, with times in microseconds:
--   retry_after  how long until the cost fits, which is 0 if it does now
--   reset_after  how long until the allowance is whole again
--   used         how much of the allowance is used
--   take         a function that takes the cost, and returns the new reset_after and used
-- Gives the script's reply: allowed | refused, retry_after, reset_after, used. A refusal writes nothing.
local function use(retry_after, reset_after, used, take)
  if retry_after > 0 then
    return {'refused', retry_after, reset_after, used}
  end
  return no_room_for_limits() or remember(string.format('7:allowed#0:#%d:#%d:', take())) -- packed, as in receipt.lua
end

export(use)
