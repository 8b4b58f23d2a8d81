-- ARGV: the first index, page size
local from = tonumber(ARGV[1])
return range(from, from + tonumber(ARGV[2]) - 1)
