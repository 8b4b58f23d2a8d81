-- An operation is one string, which expires `retention` ms after its latest claim ends.
--   state(1) awaited(1) claimant(22) attempt(13) ends(13) retention(13) fingerprint(43) result
--   state: c claimed (live until `ends`, then lapsed), a abandoned, d done, f done with a final failure
-- `awaited` says that a duplicate waits on this claim, so that other operations publish no hints.
local operation_key = KEYS[1]
local HEADER = 106

-- The operation without its result, or nil.
local function load()
  local text = redis.call('GETRANGE', operation_key, '0', int(HEADER - 1))
  if text == '' then
    return nil
  end
  local op = {
    state = string.sub(text, 1, 1),
    awaited = string.sub(text, 2, 2) == '1',
    claimant = string.sub(text, 3, 24),
    attempt = number(text, 25, 37),
    ends = number(text, 38, 50),
    retention = number(text, 51, 63),
    fingerprint = string.sub(text, 64, HEADER),
  }
  op.live = op.state == 'c' and op.ends >= now
  op.done = op.state == 'd' or op.state == 'f'
  return op
end

local function stored_result()
  return redis.call('GETRANGE', operation_key, int(HEADER), '-1')
end

local function save(op, result)
  local numbers = string.format('%013d%013d%013d', op.attempt, op.ends, op.retention)
  local header = op.state .. (op.awaited and '1' or '0') .. op.claimant .. numbers .. op.fingerprint
  redis.call('SET', operation_key, header .. (result or ''), 'PXAT', int(op.ends + op.retention))
end

-- Whether this is the operation's latest claim, live or not. Attempt 0 stands for any of the claimant's.
local function latest(op, claimant, attempt)
  return op and op.claimant == claimant and (attempt == '0' or op.attempt == tonumber(attempt))
end

local function wake_waiters(op)
  if op.awaited then
    wake(operation_key)
  end
end

-- Ends the claim now, which starts the retention.
local function finish(op, state, result)
  op.state, op.ends = state, now
  keep_working(operation_key)
  save(op, result)
  wake_waiters(op)
end
