-- Converts between whole numbers and their digits.

-- Gives all the digits of a whole number. Lua's own conversion rounds to 14 digits, which would spoil a time in
-- microseconds, so pass every large number to Redis through this.
local function int(n)
  return string.format('%d', n)
end

-- Reads the decimal field that takes up positions from..to of a text. Arithmetic on the text would not do, because the
-- embedded store reads a leading zero as octal.
local function number_at(text, from, to)
  return tonumber(string.sub(text, from, to))
end

export(int, number_at)
