-- Uses the cost if it fits. One of the algorithms comes first. It has read the allowance, and has set wait (above zero
-- if the cost does not fit), reset_after and used; its use() writes, and gives the last two anew. Times are microseconds.
-- Returns: allowed|refused retry-after reset-after used
if wait > 0 then
  return {'refused', wait, reset_after, used}
end
return remember(string.format('7:allowed#0:#%d:#%d:', use()))
