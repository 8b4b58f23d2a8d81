-- Redis frees a large set in the background.
keep_working(board)
return remember({redis.call('UNLINK', board) == 1 and 'removed' or 'absent'})
