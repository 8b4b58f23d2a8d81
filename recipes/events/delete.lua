if next(progress()) then
  return {'in use'}
end
return remember({redis.call('UNLINK', stream, meta) > 0 and 'deleted' or 'absent'})
