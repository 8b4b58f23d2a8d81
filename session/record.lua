-- A session is one string, whose TTL is what remains of its idle time:
--   token_hash(43) created(16, in microseconds) idle_ttl(13) end_of_life(13) version(16) subject_length(3) subject data
-- One with a subject is also a member of that subject's index, as `created` and then its id. So members sort from
-- oldest to newest.
local now = include('store/clock.lua')
local int, number_at = include('store/numbers.lua')
local listed, add_member = include('store/index.lua')

local HEADER, MAX_SUBJECT, ID_LENGTH = 104, 512, 22

-- Both a session's key and its member of the index end with its id.
local function id_of(text)
  return string.sub(text, -ID_LENGTH)
end

-- Sets `index` and `member`, which an anonymous session does not have.
local function set_index(session, index)
  if session.subject ~= '' then
    session.index, session.member = index, session.created .. id_of(session.key)
  end
end

-- Returns a live session without its data, or nil. An empty hash matches any token.
local function load_session(key, index, hash)
  local text = redis.call('GETRANGE', key, 0, HEADER + MAX_SUBJECT - 1)
  if text == '' or hash ~= '' and string.sub(text, 1, 43) ~= hash then
    return nil
  end
  local session = {
    key = key,
    size = #text < HEADER + MAX_SUBJECT and #text,
    token_hash = string.sub(text, 1, 43),
    created = string.sub(text, 44, 59),
    idle_ttl = number_at(text, 60, 72),
    end_of_life = number_at(text, 73, 85),
    version = number_at(text, 86, 101),
    subject = string.sub(text, HEADER + 1, HEADER + number_at(text, 102, 104)),
  }
  set_index(session, index)
  if session.end_of_life <= now or session.index and not listed(index, session.member) then
    return nil
  end
  return session
end

-- The bytes in a session's record. load_session has read all of a short one.
local function size_of(session)
  return session.size or redis.call('STRLEN', session.key)
end

local function data_in(session, record)
  return string.sub(record, HEADER + #session.subject + 1)
end

local function read_data(session)
  return data_in(session, redis.call('GET', session.key))
end

-- When the session expires if it is used now and never again.
local function next_expiry(session)
  return math.min(now + session.idle_ttl, session.end_of_life)
end

-- Restarts the idle TTL in the index. Call it after a write that did so for the record.
local function touch_index(session)
  if session.index then
    add_member(session.index, session.member, next_expiry(session))
  end
end

-- Writes the session and restarts its idle TTL.
local function save_session(session, data)
  local numbers = string.format('%013d%013d%016d%03d', session.idle_ttl, session.end_of_life, session.version, #session.subject)
  local record = session.token_hash .. session.created .. numbers .. session.subject .. data
  redis.call('SET', session.key, record, 'PXAT', int(next_expiry(session)))
  touch_index(session)
end

-- Returns the six fields that a reply calls SESSION: created, version, ms left, ms of lifetime left, subject, data.
-- Without `ms_left`, they describe a session that has just been used.
local function reply_fields(session, data, ms_left)
  ms_left = ms_left or next_expiry(session) - now
  return session.created, session.version, ms_left, session.end_of_life - now, session.subject, data
end

-- Returns SESSION for one whose idle TTL is left running.
local function peek_fields(session)
  return reply_fields(session, read_data(session), redis.call('PTTL', session.key))
end

export(id_of, set_index, load_session, data_in, read_data, next_expiry, touch_index, save_session)
export(size_of, reply_fields, peek_fields)
