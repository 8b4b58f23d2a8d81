-- ARGV: member
keep_working(board)
return remember({redis.call('ZREM', board, ARGV[1]) == 1 and 'removed' or 'absent'})
