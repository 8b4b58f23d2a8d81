-- Names a subject's sessions, so that list.lua can declare their keys.
-- KEYS: index
-- Returns: members member...
local live_members = include('store/index.lua')
local append = include('record.lua')

local index_key = KEYS[1]
return append({'members'}, live_members(index_key))
