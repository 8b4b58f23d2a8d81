-- ARGV: the content, as replace takes it
replace(load(), NO_CLAIM)
return remember({'ok'})
