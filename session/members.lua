-- Names a subject's sessions, so that list.lua can declare their keys.
-- KEYS: index
-- Returns: members member...
return with({'members'}, live(KEYS[1]))
