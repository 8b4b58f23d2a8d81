-- A token is one string: three digits for the length of its subject, the subject, and the payload. Its key ends with
-- the hash of purpose and token. One with a subject is also a member of an index, as that hash.

-- Returns the subject and payload of a record, or nothing if it is absent or has left its index.
local function open(record, index, member)
  if not record then
    return nil
  end
  local length = number(record, 1, 3)
  if length > 0 and not listed(index, member) then
    return nil
  end
  return string.sub(record, 4, 3 + length), string.sub(record, 4 + length)
end
