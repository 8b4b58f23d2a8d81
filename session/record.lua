-- A session is one string, whose TTL is what remains of its idle time:
--   1..43    hash of its token
--   44..59   when it began, in microseconds
--   60..72   idle TTL
--   73..85   end of life
--   86..101  version
--   102..104 length of the subject
--   then the subject and the data
-- One with a subject is also a member of that subject's index, as the 16 digits of its beginning and then its id. So
-- members sort from oldest to newest.
local HEADER, MAX_SUBJECT, ID_LENGTH = 104, 512, 22

local function id_of(member)
  return string.sub(member, -ID_LENGTH)
end

-- Reads all of a live session but its data. An empty hash matches any token. Anonymous sessions ignore the index.
local function load(key, index, hash)
  local head = redis.call('GETRANGE', key, 0, HEADER + MAX_SUBJECT - 1)
  if head == '' or hash ~= '' and string.sub(head, 1, 43) ~= hash then
    return nil
  end
  local session = {
    key = key,
    hash = string.sub(head, 1, 43),
    began = string.sub(head, 44, 59),
    idle = number(head, 60, 72),
    ends = number(head, 73, 85),
    version = number(head, 86, 101),
    subject = string.sub(head, HEADER + 1, HEADER + number(head, 102, 104)),
  }
  if session.subject ~= '' then
    session.index, session.member = index, session.began .. id_of(key)
  end
  if session.ends <= now or session.index and not listed(index, session.member) then
    return nil
  end
  return session
end

local function data_in(session, record)
  return string.sub(record, HEADER + #session.subject + 1)
end

local function read_data(session)
  return data_in(session, redis.call('GET', session.key))
end

-- When the session expires if it is used now and never again.
local function next_expiry(session)
  return math.min(now + session.idle, session.ends)
end

-- Restarts the idle TTL in the index, after a write that did so for the record.
local function follow(session)
  if session.index then
    enlist(session.index, session.member, next_expiry(session))
  end
end

-- Writes the session and restarts its idle TTL.
local function save(session, data)
  local numbers = string.format('%013d%013d%016d%03d', session.idle, session.ends, session.version, #session.subject)
  local record = session.hash .. session.began .. numbers .. session.subject .. data
  redis.call('SET', session.key, record, 'PXAT', int(next_expiry(session)))
  follow(session)
end

-- A VIEW in a reply: beginning, version, time remaining, lifetime remaining, subject, data. The default time remaining
-- is that of a session just used.
local function view(session, data, remaining)
  return {session.began, session.version, remaining or next_expiry(session) - now, session.ends - now, session.subject, data}
end

-- The view of a session that is left as it is.
local function peek(session)
  return view(session, read_data(session), redis.call('PTTL', session.key))
end
