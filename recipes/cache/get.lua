-- ARGV: version
return answer('ok', '', load(), ARGV[1])
