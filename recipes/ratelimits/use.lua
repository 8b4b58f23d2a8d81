-- Answers for one of the algorithms, which comes first. That has set wait (above zero if the cost does not fit), and if
-- `using` is true it has taken a cost that fits. It gives reset_after and used as they now are. Times are microseconds.
-- Returns: allowed|refused retry-after reset-after used
if wait > 0 then
  return {'refused', wait, reset_after, used}
end
return remember(string.format('7:allowed#0:#%d:#%d:', reset_after, used))
