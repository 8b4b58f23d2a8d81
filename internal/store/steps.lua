-- This is allowance.lua for a script whose time depends on what is stored, but whose reply is small. If the script finds
-- more work than it was allowed, it stops, and Store.Run sends the call again as the long one that it is.
--
-- Store.Run adds one argument, which this file takes off again: the steps that the script may take, as Work counts them.
local step_allowance = tonumber(table.remove(ARGV))

-- Gives the reply that has the script sent again, with at least that many steps.
local function ask_for_steps(steps)
  return {'too long', steps}
end

-- Gives the reply that the script must return if it needs more steps than its allowance, and otherwise nil. Ask before
-- any change that a second run would not expect.
local function too_long(steps)
  return steps > step_allowance and ask_for_steps(steps) or nil
end

export(step_allowance, ask_for_steps, too_long)
