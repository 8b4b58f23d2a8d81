-- Deletes the draft of a large combination that has failed.
-- KEYS: draft
-- Returns: ok
redis.call('DEL', KEYS[1])
return {'ok'}
