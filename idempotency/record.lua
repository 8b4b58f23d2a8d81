-- An operation is one string, which expires `retention` ms after its latest claim ends.
--   state(1) awaited(1) claimant(22) attempt(13) ends(13) retention(13) fingerprint(43) result
-- `awaited` says that a duplicate is waiting for this claim to end. Without it, no wake-up is published.
--
-- An operation that is done, but whose result Redis had no room for, has DROPPED_NOTE and a digest in place of the result.
-- Its `state` is FAILED, and its real state stands in place of `awaited`. So an instance of a release that does not know
-- this form reports a final failure with that note. It neither runs the work again nor returns an empty result.
-- KEYS of the including script: operation, ...
local now = include('store/clock.lua')
local int, number_at = include('store/numbers.lua')
local wake = include('store/wake.lua')

local operation_key = KEYS[1]
local HEADER = 106
-- The states. A claim is live until `ends`, and then lapsed. FAILED is done, with a final failure as the result.
local CLAIMED, ABANDONED, DONE, FAILED = 'c', 'a', 'd', 'f'
local DROPPED_NOTE = 'the work ran, but Redis had no memory for its result #'

-- Returns the operation without its result, or nil.
local function load_operation()
  local text = redis.call('GETRANGE', operation_key, '0', int(HEADER - 1))
  if text == '' then
    return nil
  end
  local second = string.sub(text, 2, 2)
  local dropped = second == DONE or second == FAILED
  local op = {
    state = dropped and second or string.sub(text, 1, 1),
    dropped = dropped,
    awaited = second == '1',
    claimant = string.sub(text, 3, 24),
    attempt = number_at(text, 25, 37),
    ends = number_at(text, 38, 50),
    retention = number_at(text, 51, 63),
    fingerprint = string.sub(text, 64, HEADER),
  }
  op.live = op.state == CLAIMED and op.ends >= now
  op.done = op.state == DONE or op.state == FAILED
  return op
end

local function save_operation(op, result)
  local numbers = string.format('%013d%013d%013d', op.attempt, op.ends, op.retention)
  local flags = op.dropped and FAILED .. op.state or op.state .. (op.awaited and '1' or '0')
  local header = flags .. op.claimant .. numbers .. op.fingerprint
  redis.call('SET', operation_key, header .. (result or ''), 'PXAT', int(op.ends + op.retention))
end

-- Whether this is the operation's latest claim, live or not. Attempt 0 stands for any of the claimant's.
local function is_latest_claim(op, claimant, attempt)
  return op and op.claimant == claimant and (attempt == 0 or op.attempt == attempt)
end

local function wake_waiters(op)
  if op.awaited then
    wake(operation_key)
  end
end

-- Ends the claim now, which starts the retention. On a full Redis, call allow_writes_when_full first.
local function end_claim(op, state, result)
  op.state, op.ends = state, now
  save_operation(op, result)
  wake_waiters(op)
end

export(operation_key, HEADER, CLAIMED, ABANDONED, DONE, FAILED, DROPPED_NOTE)
export(load_operation, save_operation, is_latest_claim, wake_waiters, end_claim)
