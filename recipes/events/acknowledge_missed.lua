-- ARGV: group, the total that was acknowledged
group.told = math.max(group.told, math.min(tonumber(ARGV[2]), group.missed))
save_group(group)
return {'ok'}
