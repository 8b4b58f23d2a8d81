-- Tells the calls that wait on a topic, on every instance, to look at Redis again. They also look by themselves each
-- second, so it is no error if Redis refuses the PUBLISH.
local function wake(topic)
  redis.pcall('PUBLISH', 'tenure:v1:wake', topic)
end

export(wake)
