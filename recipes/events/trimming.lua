-- Removes a stream's oldest events for an operator, a slice at a time.
local stream, length, first_sequence, sequence_of = include('stream.lua')
local backlogs = include('backlogs.lua')
local shorten = include('shorten.lua')

-- The oldest event that a group still needs.
local function first_needed(name, backlog)
  local claim = backlog.pending > 0 and redis.call('XPENDING', stream, name, '-', '+', 1)[1]
  return math.min(backlog.position + 1, claim and sequence_of(claim[1]) or math.huge)
end

-- Trims towards the sequence number that is to be the first. Each slice asks the groups anew, since one may have been
-- made or have had an event requeued. Returns more or done, the first sequence number now, the length, and the group
-- that holds the rest back or ''.
local function trim_slice(goal, force)
  local groups, held_by = force and {} or backlogs(), ''
  if not force and not next(groups) then
    goal = first_sequence
  end
  for name, backlog in pairs(groups) do
    local needed = math.max(first_needed(name, backlog), first_sequence)
    if needed < goal then
      goal, held_by = needed, name
    end
  end
  local trimmed = shorten(redis.call, length, goal - first_sequence)
  return first_sequence + trimmed < goal and 'more' or 'done', first_sequence + trimmed, length - trimmed, held_by
end

export(trim_slice)
