-- Reads all flags, unless the caller has them already.
-- KEYS: the namespace's flags
-- ARGV: the revision that the caller has, or ''
-- Returns: unchanged | ok, the revision, then each field of the hash and its value
local too_large = include('store/allowance.lua')
local flags, revision, count_flags = include('flags.lua')
local known_revision = ARGV[1]

local reply = {'ok', revision()}
if reply[2] == known_revision then
  return {'unchanged'}
end
local LARGEST_FLAG = 512 + 32
local refusal = too_large(count_flags() * LARGEST_FLAG)
if refusal then
  return refusal
end
for i, text in ipairs(redis.call('HGETALL', flags)) do
  reply[i + 2] = text
end
return reply
