-- A queue is a hash of its jobs, and three sorted sets of their ids. Each job is in exactly one set, whose score is a
-- time in microseconds. So the clock alone makes a lapsed claim due or dead, and nothing has to sweep.
--
--   records  'p' .. id is the payload, and 'h' .. id the header:
--              1-4   attempts made
--              5-8   the most attempts
--              9-46  the latest claim: 22 bytes that name its request, and 16 that differ for every grant
--              47-   why it is dead, or will be if its claim lapses. Only a doomed job has this.
--   waiting  jobs without a claim, by when they are due
--   claimed  jobs that have attempts left, by when their claim ends. They are due after that.
--   doomed   jobs that have none, by when their claim ends or ended. They are dead after that.
--   awaited  exists while a claim may be waiting
--
-- Every script that can empty a key has a receipt, whose absence keeps it from running while a slot moves.
local records, waiting, claimed, doomed, awaited = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]
local NO_CLAIM = string.rep('-', 38)
-- A claim that waits looks again, and renews the key awaited, well within this many ms.
local AWAITED_FOR = 2000

local function load(id)
  local text = redis.call('HGET', records, 'h' .. id)
  return text and {
    id = id, attempts = number(text, 1, 4), most = number(text, 5, 8),
    claim = string.sub(text, 9, 46), reason = string.sub(text, 47),
  }
end

local function save(job)
  redis.call('HSET', records, 'h' .. job.id, string.format('%04d%04d', job.attempts, job.most) .. job.claim .. job.reason)
end

local function payload(id)
  return redis.call('HGET', records, 'p' .. id)
end

local function set_of(job)
  if job.reason ~= '' then
    return doomed
  end
  return job.claim == NO_CLAIM and waiting or claimed
end

local function time_of(job)
  return tonumber(redis.call('ZSCORE', set_of(job), job.id))
end

local function state_of(job)
  local set, ahead = set_of(job), time_of(job) > now_us
  if set == waiting then
    return ahead and 'delayed' or 'due'
  elseif ahead then
    return 'claimed'
  end
  return set == doomed and 'dead' or 'due'
end

-- The job and the end of its claim, if that claim is its current one and is live.
local function held(id, claim)
  local job = load(id)
  local ends = job and job.claim == claim and time_of(job)
  if ends and ends > now_us then
    return job, ends
  end
end

-- A job changes sets like this: lift it, edit it, and place it.
local function lift(job)
  redis.call('ZREM', set_of(job), job.id)
end

local function place(job, time)
  local set = set_of(job)
  save(job)
  redis.call('ZADD', set, int(time), job.id)
  if set == waiting and time < now_us + AWAITED_FOR * 1000 and redis.call('DEL', awaited) == 1 then
    wake(records)
  end
end

local function remove(job)
  lift(job)
  redis.call('HDEL', records, 'h' .. job.id, 'p' .. job.id)
end

-- The earliest time at which a job is or was due, or nil if none will be.
local function first_due()
  local first
  for _, set in ipairs({waiting, claimed}) do
    local time = redis.call('ZRANGE', set, 0, 0, 'WITHSCORES')[2]
    if time then
      first = math.min(tonumber(time), first or tonumber(time))
    end
  end
  return first
end

local function append(list, ...)
  for _, value in ipairs({...}) do
    list[#list + 1] = value
  end
end

-- Adds a held job to a reply, and returns the size of its payload.
local function deliver(reply, job, ends)
  local data = payload(job.id)
  append(reply, job.id, data, job.attempts, job.most, job.claim, math.floor((ends - now_us) / 1000))
  return #data
end
