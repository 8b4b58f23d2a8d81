wake_waiters(load())
redis.call('DEL', key)
return {'ok'}
