-- Describes a stream and its groups.
-- KEYS: as in stream.lua
-- Returns: ok, length, first id, last id, then each group's name, claim TTL, max attempts, lag, pending, dead, missed
local too_large = include('store/allowance.lua')
local stream, length, last_id, load_group = include('stream.lua')
local cost_of_groups, backlogs = include('backlogs.lua')

local refusal = too_large(2 * cost_of_groups())
if refusal then
  return refusal
end
local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
local reply = {'ok', length, oldest and oldest[1] or '', oldest and last_id or ''}
for name, backlog in pairs(backlogs()) do
  local group = load_group(name)
  local missed = group.missed + backlog.gap
  for _, field in ipairs({name, group.ttl, group.max_attempts, backlog.lag, backlog.pending, group.dead, missed}) do
    reply[#reply + 1] = field
  end
end
return reply
