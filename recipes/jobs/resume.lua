-- Answers a repeated claim with the jobs that it still holds, and the time that each really has left.
-- ARGV: claim, ids
local reply = {'ok'}
for i = 2, #ARGV do
  local job, ends = held(ARGV[i], ARGV[1])
  if job then
    deliver(reply, job, ends)
  end
end
return reply
