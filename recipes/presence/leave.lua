-- Takes a member offline. It may empty a key before its last command: the receipt is absent, which keeps it from
-- running while a slot moves.
-- ARGV: member
local status = remaining(ARGV[1]) and 'left' or 'offline'
keep_working(expiries)
remove({ARGV[1]})
fit_group()
return remember({status})
