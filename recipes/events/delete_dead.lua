-- ARGV: group, id
if not is_dead(ARGV[2]) then
  return remember({'absent'})
end
unbury(ARGV[2])
return remember({'done'})
