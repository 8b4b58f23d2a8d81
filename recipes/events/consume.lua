-- Fills a consumer's free places: with claims of its own that never reached it, then lapsed ones, then new events.
-- KEYS: ..., the consumer's note of leaving
-- ARGV: group, consumer, its places, the claims that it was sent, whether to look for lapsed claims
-- The status says what to wait for: 'full', 'idle', or nothing after 'more'. Then come the claims that it has now been
-- sent, whether no lapsed one is left, the claim TTL, events missed and acknowledged, and each id, attempt and payload.
if redis.call('EXISTS', KEYS[4]) == 1 then
  return {'left'}
end
local me, room = ARGV[2], tonumber(ARGV[3])
local budget = 32 -- payloads, which is 2 MiB at most
local reply, held, was_sent = {'', '', 0, group.ttl, 0, group.told}, {}, {}
for label in string.gmatch(ARGV[4], '%S+') do
  was_sent[label] = true
end

local function label_of(id, attempt)
  return id .. '/' .. int(attempt)
end

local function deliver(id, attempt, payload)
  held[#held + 1] = label_of(id, attempt)
  reply[#reply + 1] = id
  reply[#reply + 1] = attempt
  reply[#reply + 1] = payload
  room = room - 1
end

-- XAUTOCLAIM is aimed at one claim, because it would not say whose it took, or after how many attempts.
local function take_over(claim)
  if trimmed(claim.id) then
    miss(claim)
  elseif claim.attempt >= group.max_attempts then
    bury(claim, 'the claim lapsed')
  else
    local entry = redis.call('XAUTOCLAIM', stream, group.name, me, 0, claim.id, 'COUNT', 1)[2][1]
    deliver(claim.id, claim.attempt + 1, entry[2][2])
  end
  let_go(claim.consumer)
  budget = budget - 1
end

for _, claim in ipairs(claims('-', '+', room, me)) do
  local label, lapsed, gone = label_of(claim.id, claim.attempt), claim.idle >= group.ttl, trimmed(claim.id)
  if lapsed and was_sent[label] and not gone then
    -- To go on feeding a stalled consumer would use up the attempts of one event after another.
    return {'lapsed'}
  elseif lapsed and budget > 0 then
    take_over(claim)
  elseif was_sent[label] then
    held[#held + 1], room = label, room - 1
  elseif gone or budget == 0 then
    room = room - 1
  else
    assign(claim.id, me, claim.attempt, now)
    deliver(claim.id, claim.attempt, payload_of(claim.id))
    budget = budget - 1
  end
end

local more = false
local wanted = math.min(room, budget)
if wanted > 0 and ARGV[5] == '1' then
  local lapsed = claims('IDLE', int(group.ttl), '-', '+', wanted)
  for _, claim in ipairs(lapsed) do
    take_over(claim)
  end
  more = #lapsed == wanted
  reply[3] = more and 0 or 1
end

if room > 0 and budget > 0 then
  local at = progress()[group.name]
  wanted = math.min(room, budget, at.lag, max_pending - at.pending)
  if wanted > 0 then
    for _, entry in ipairs(redis.call('XREADGROUP', 'GROUP', group.name, me, 'COUNT', wanted, 'STREAMS', stream, '>')[1][2]) do
      deliver(entry[1], 1, entry[2][2])
    end
    budget = budget - wanted
    if at.gap > 0 then
      group.missed = group.missed + at.gap
      save_group(group)
    end
  end
end

reply[1] = (budget == 0 or more and room > 0) and 'more' or room == 0 and 'full' or 'idle'
if reply[1] == 'idle' and redis.call('HEXISTS', meta, 'waiting') == 0 then
  redis.call('HSET', meta, 'waiting', '1')
end
reply[2], reply[5] = table.concat(held, ' '), group.missed
return reply
