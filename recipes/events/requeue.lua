-- ARGV: group, id
local id = ARGV[2]
if not is_dead(id) then
  return remember({'absent'})
elseif trimmed(id) then
  return {'trimmed'}
elseif progress()[group.name].pending >= max_pending then
  return {'limit', max_pending}
end
offer(id, 0, 0)
unbury(id)
wake_consumers()
return remember({'done'})
