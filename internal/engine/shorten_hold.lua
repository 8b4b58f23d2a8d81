-- After Redis's clock has stepped back, a recovery hold would last that much longer. This cuts it to one period again.
-- KEYS: any key of the shard
-- ARGV: the recovery period in ms
local period = ARGV[1]
for partition = 0, 1023 do
  redis.pcall('PEXPIRE', 'tenure:v1:{' .. partition .. '}:hold', period, 'LT')
end
return {'ok'}
