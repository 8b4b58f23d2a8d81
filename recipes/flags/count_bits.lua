-- KEYS: bitmap
return {'ok', redis.call('BITCOUNT', KEYS[1])}
