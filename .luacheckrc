-- Redis runs scripts in Lua 5.1. tests/lualint checks each file alone, and each script with its includes.
std = 'lua51'
read_globals = {'redis', 'KEYS', 'ARGV', 'cjson', 'cmsgpack', 'struct', 'bit', 'include', 'export'}
max_line_length = 130
