-- Ends a subject's tokens and code. It leaves a receipt even if there are none, so that a repeat spares later ones.
-- KEYS: index, code
-- Returns: revoked count ended-members...
local remember = include('store/receipt.lua')
local clear_index = include('store/index.lua')
local with_ended = include('record.lua')

local index_key, code_key = KEYS[1], KEYS[2]

local ended = clear_index(index_key)
return with_ended(remember({'revoked', #ended + redis.call('DEL', code_key)}), ended)
