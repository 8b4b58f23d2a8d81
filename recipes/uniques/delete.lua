-- KEYS: days..., receipt
return remember({'ok', redis.call('DEL', unpack(KEYS, 1, #KEYS - 1))})
