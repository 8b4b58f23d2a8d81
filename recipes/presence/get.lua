-- ARGV: member
local left = remaining(ARGV[1])
return left and {'online', left} or {'offline'}
