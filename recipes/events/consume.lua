-- Gives a consumer as many events as it has room for: first its own claims that never reached it, then lapsed claims,
-- then new events.
-- KEYS: as in group.lua, then the consumer's tombstone (see leave.lua)
-- ARGV: group, consumer, max in flight, the claims that it has been sent, 1 to search for lapsed claims
-- Returns: left | lapsed | no group, or else
--   more (call again at once) | full (wait for a claim to end) | idle (wait for an event),
--   the claims that it has now been sent, 1 if a search left no lapsed claim, the claim TTL, events missed,
--   how many of those were acknowledged, then each event's id, attempt and payload
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local recovery_hold = include('store/hold.lua')
local stream, state, entry_payload, is_trimmed, save_group, backlogs = include('stream.lua')
local group, MAX_PENDING, find_claims, delete_consumer_if_idle, drop_as_missed = include('group.lua')
local payload_of, assign, move_to_dead_letters = include('attempts.lua')
local tombstone = KEYS[4]
local consumer, room, sent_labels, search = ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5] == '1'

if redis.call('EXISTS', tombstone) == 1 then
  return {'left'}
end
-- One run handles this many payloads, which is 2 MiB at most. During a recovery hold it hands out none.
local recovering = recovery_hold(stream)
local budget = recovering and 0 or 32
local reply = {'', '', 0, group.ttl, 0, group.missed_acknowledged} -- The blanks are filled in at the end.
local held_labels, was_sent = {}, {}
for label in string.gmatch(sent_labels, '%S+') do
  was_sent[label] = true
end

local function label_of(id, attempt)
  return id .. '/' .. int(attempt)
end

local function deliver(id, attempt, payload)
  held_labels[#held_labels + 1] = label_of(id, attempt)
  reply[#reply + 1] = id
  reply[#reply + 1] = attempt
  reply[#reply + 1] = payload
  room = room - 1
end

-- XAUTOCLAIM is aimed at one claim, because it would not say whose it took, or after how many attempts.
local function take_over(claim)
  if is_trimmed(claim.id) then
    drop_as_missed(claim)
  elseif claim.attempt >= group.max_attempts then
    move_to_dead_letters(claim, 'the claim lapsed')
  else
    local entry = redis.call('XAUTOCLAIM', stream, group.name, consumer, 0, claim.id, 'COUNT', 1)[2][1]
    deliver(claim.id, claim.attempt + 1, entry_payload(entry))
  end
  delete_consumer_if_idle(claim.consumer)
  budget = budget - 1
end

for _, claim in ipairs(find_claims('-', '+', room, consumer)) do
  local label, lapsed, trimmed = label_of(claim.id, claim.attempt), claim.idle >= group.ttl, is_trimmed(claim.id)
  if lapsed and was_sent[label] and not trimmed then
    -- The consumer has stalled. To go on feeding it would use up the attempts of one event after another.
    return {'lapsed'}
  elseif lapsed and budget > 0 then
    take_over(claim)
  elseif was_sent[label] then
    held_labels[#held_labels + 1], room = label, room - 1
  elseif trimmed or budget == 0 then
    room = room - 1
  else
    assign(claim.id, consumer, claim.attempt, now)
    deliver(claim.id, claim.attempt, payload_of(claim.id))
    budget = budget - 1
  end
end

local more_lapsed, search_finished = false, 0
local wanted = math.min(room, budget)
if wanted > 0 and search then
  local lapsed = find_claims('IDLE', int(group.ttl), '-', '+', wanted)
  for _, claim in ipairs(lapsed) do
    take_over(claim)
  end
  more_lapsed = #lapsed == wanted
  search_finished = more_lapsed and 0 or 1
end

if room > 0 and budget > 0 then
  local backlog = backlogs()[group.name]
  wanted = math.min(room, budget, backlog.lag, MAX_PENDING - backlog.pending)
  if wanted > 0 then
    local entries = redis.call('XREADGROUP', 'GROUP', group.name, consumer, 'COUNT', wanted, 'STREAMS', stream, '>')[1][2]
    for _, entry in ipairs(entries) do
      deliver(entry[1], 1, entry_payload(entry))
    end
    budget = budget - wanted
    if backlog.gap > 0 then
      group.missed = group.missed + backlog.gap
      save_group(group)
    end
  end
end

local status = 'idle'
if budget == 0 and not recovering or more_lapsed and room > 0 then
  status = 'more'
elseif room == 0 then
  status = 'full'
elseif redis.call('HEXISTS', state, 'waiting') == 0 then
  redis.call('HSET', state, 'waiting', '1')
end
reply[1], reply[2], reply[3], reply[5] = status, table.concat(held_labels, ' '), search_finished, group.missed
return reply
