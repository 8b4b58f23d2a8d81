-- Creates a group, or changes its settings.
-- ARGV: group, claim TTL in ms, max attempts, the first id or '', whether to skip the present events, the most groups
local name, from = ARGV[1], ARGV[4]
local group = load_group(name)
local status = group and 'exists' or 'created'
if group then
  -- Consumers set their group when they start, and they are what works off a backlog.
  keep_working(meta)
else
  local groups = 0
  for _ in pairs(progress()) do
    groups = groups + 1
  end
  if groups >= tonumber(ARGV[6]) then
    return {'limit'}
  elseif from ~= '' and not trimmed_from(from) then
    return {'no event'}
  end
  -- The group's position is an id with the N before that of its first event, and no smaller than that event's forerunner.
  local position = ARGV[5] == '1' and last_id or '0-' .. int(first - 1)
  if from ~= '' then
    position = string.match(from, '^%d+%-') .. int(sequence(from) - 1)
  end
  redis.call('XGROUP', 'CREATE', stream, name, position, 'MKSTREAM')
  group = {name = name, missed = 0, told = 0, dead = 0}
end
group.ttl, group.max_attempts = tonumber(ARGV[2]), tonumber(ARGV[3])
save_group(group)
return remember({status})
