-- Answers as use.lua does, and uses nothing.
return {wait > 0 and 'refused' or 'allowed', math.max(wait, 0), reset_after, used}
