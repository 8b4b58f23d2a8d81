-- What create.lua and login.lua share.
-- KEYS: session, [index]
-- ARGV: token hash, sealed token, subject, data, idle TTL, most sessions to keep, ...
local subject, most = ARGV[3], tonumber(ARGV[6])

-- Ends the oldest sessions until there is room for one more, and returns their ids.
local function make_room(index)
  local ended, excess = {}, prune(index) - most + 1
  if excess > 0 then
    local members = live(index)
    table.sort(members)
    for i = 1, excess do
      redis.call('ZREM', index, members[i])
      ended[i] = id_of(members[i])
    end
  end
  return ended
end

-- Stores the session and replies. The caller has the data, so the view and the receipt leave it out.
local function begin(ends, version)
  local session = {
    key = KEYS[1], hash = ARGV[1], began = string.format('%016d', now_us),
    idle = tonumber(ARGV[5]), ends = ends, version = version, subject = subject,
  }
  local ended = {}
  if subject ~= '' then
    session.index, session.member = KEYS[2], session.began .. id_of(KEYS[1])
    ended = make_room(session.index)
  end
  save(session, ARGV[4])
  return with(remember(with({'begun', ARGV[2]}, view(session, ''))), ended)
end
