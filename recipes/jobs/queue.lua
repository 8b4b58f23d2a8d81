-- The stored form of a queue: a hash of its jobs, and three sorted sets of their ids. Each job is in exactly one set,
-- whose score is a time in microseconds. So the clock alone makes a lapsed claim due or dead, and nothing has to sweep.
--
-- Every script of this package takes these KEYS:
--   records    a hash, in which 'p' .. id is a job's payload, and 'h' .. id its header:
--                1-4   attempts made
--                5-8   max attempts
--                9-46  the latest claim: 22 bytes that name its request, and 16 that differ for every grant
--                47-   why it is dead, or will be if its claim lapses. Only a job in `exhausted` has this.
--   waiting    jobs without a claim, by when they are due
--   claimed    claimed jobs that have attempts left, by when their claim ends. They are due after that.
--   exhausted  jobs that have no attempt left, by when their claim ends or ended. They are dead after that.
--   awaited    exists while a worker may be waiting for a job, so that a wake-up is published only then
--
-- Every script that empties a key and touches it again has a receipt. Its key is absent, so a Cluster holds it back while
-- the slot moves.
local now_us = include('store/clock.lua')
local int, number_at = include('store/numbers.lua')
local wake = include('store/wake.lua')

local records, waiting, claimed, exhausted, awaited = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]
local NO_CLAIM = string.rep('-', 38)
-- A waiting worker polls, and so renews the key `awaited`, well within this time.
local AWAITED_MS = 2000

local function load_job(id)
  local header = redis.call('HGET', records, 'h' .. id)
  return header and {
    id = id, attempts = number_at(header, 1, 4), max_attempts = number_at(header, 5, 8),
    claim = string.sub(header, 9, 46), reason = string.sub(header, 47),
  }
end

local function payload_of(job)
  return redis.call('HGET', records, 'p' .. job.id)
end

-- What a job adds to a reply, found without reading its payload unless an ACL denies HSTRLEN.
local function size_of(job)
  return #job.id + #job.reason + (tonumber(redis.pcall('HSTRLEN', records, 'p' .. job.id)) or #payload_of(job))
end

-- The sorted set that a job belongs in.
local function set_of(job)
  if job.reason ~= '' then
    return exhausted
  end
  return job.claim == NO_CLAIM and waiting or claimed
end

-- The job's score in that set.
local function time_of(job)
  return tonumber(redis.call('ZSCORE', set_of(job), job.id))
end

local function state_of(job)
  local set, in_future = set_of(job), time_of(job) > now_us
  if set == waiting then
    return in_future and 'delayed' or 'due'
  elseif in_future then
    return 'claimed'
  end
  return set == exhausted and 'dead' or 'due'
end

-- Returns the job and the end of its claim, if the given claim is the job's latest and has not lapsed.
local function held_job(id, claim)
  local job = load_job(id)
  local ends = job and job.claim == claim and time_of(job)
  if ends and ends > now_us then
    return job, ends
  end
end

-- To change a job, dequeue it, edit its fields, and enqueue it. The fields decide which set it goes to.
local function dequeue(job)
  redis.call('ZREM', set_of(job), job.id)
end

local function enqueue(job, time)
  local set, counts = set_of(job), string.format('%04d%04d', job.attempts, job.max_attempts)
  redis.call('HSET', records, 'h' .. job.id, counts .. job.claim .. job.reason)
  redis.call('ZADD', set, int(time), job.id)
  if set == waiting and time < now_us + AWAITED_MS * 1000 and redis.call('DEL', awaited) == 1 then
    wake(records)
  end
end

local function create_job(id, payload, max_attempts, due)
  redis.call('HSET', records, 'p' .. id, payload)
  enqueue({id = id, attempts = 0, max_attempts = max_attempts, claim = NO_CLAIM, reason = ''}, due)
end

local function delete_job(job)
  dequeue(job)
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

-- Adds a held job's id, payload, attempt, max attempts, claim and ms left to a reply.
local function deliver(reply, job, ends)
  append(reply, job.id, payload_of(job), job.attempts, job.max_attempts, job.claim, math.floor((ends - now_us) / 1000))
end

export(records, waiting, claimed, exhausted, awaited, NO_CLAIM, AWAITED_MS)
export(load_job, payload_of, size_of, set_of, time_of, state_of, held_job, first_due)
export(dequeue, enqueue, create_job, delete_job, append, deliver)
