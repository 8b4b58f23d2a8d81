-- Makes the rest of the script take effect once. The store adds the last key and the last two arguments.
-- KEYS: ..., receipt
-- ARGV: ..., digest of the request's arguments, replay window in ms
-- A receipt is the digest, then the first answer, packed: each number as #NUMBER: and each text as LENGTH:BYTES.
-- The rate limits' token_bucket_whole.lua writes one too.
local receipt_key, digest = KEYS[#KEYS], ARGV[#ARGV - 1]

local receipt = redis.call('GET', receipt_key)
if receipt then
  if string.sub(receipt, 1, #digest) ~= digest then
    return {'reused'}
  end
  return {'replay', string.sub(receipt, #digest + 1)}
end

-- Return through this after any change. A refusal that changed nothing, and that a repeat would meet too, needs no receipt.
local function remember(reply)
  if type(reply) == 'string' then -- It is packed already.
    redis.call('SET', receipt_key, digest .. reply, 'PX', ARGV[#ARGV])
    return reply
  end
  local parts = {digest, '', '', '', ''} -- It starts at the usual size, since growing costs as much as a command.
  for i = 1, #reply do
    local field = reply[i]
    parts[i + 1] = type(field) == 'number' and string.format('#%d:', field) or string.format('%d:', #field) .. field
  end
  redis.call('SET', receipt_key, table.concat(parts), 'PX', ARGV[#ARGV])
  return reply
end
