-- Returns the length, the first and last id, then for each group its name, settings and depths.
local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
local reply = {'ok', length, oldest and oldest[1] or '', oldest and last_id or ''}
for name, at in pairs(progress()) do
  local g = load_group(name)
  for _, field in ipairs({name, g.ttl, g.max_attempts, at.lag, at.pending, g.dead, g.missed + at.gap}) do
    reply[#reply + 1] = field
  end
end
return reply
