-- Deletes records that have left their index.
-- KEYS: the records
redis.call('DEL', unpack(KEYS))
return {'ok'}
