-- KEYS: bitmap
keep_working(KEYS[1])
return remember({'ok', redis.call('DEL', KEYS[1])})
