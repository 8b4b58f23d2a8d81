-- Stores a new session, for create.lua and login_attach.lua. Their keys and first seven arguments are the same.
-- KEYS: session, [index]
-- ARGV: token hash, sealed token, subject, data, idle TTL in ms, most sessions to keep, the members that the server has
--       found to be the oldest, joined, ...
local remember = include('store/receipt.lua')
local now_us = include('store/clock.lua')
local FEW_MEMBERS, listed, live_members, drop_expired, append = include('store/index.lua')
local set_index, save_session, reply_fields = include('record.lua')

local session_key, index_key = KEYS[1], KEYS[2]
local token_hash, sealed_token, subject, data = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local idle_ttl, max_sessions = tonumber(ARGV[5]), tonumber(ARGV[6])
local oldest_joined, MEMBER_LENGTH = ARGV[7], 38

-- The index is in order of expiry, so finding the oldest means sorting all. For a crowded one the server does that.
local function oldest_members(count)
  local members = {}
  if count <= FEW_MEMBERS then
    members = live_members(index_key)
    table.sort(members)
  else
    for at = 1, #oldest_joined, MEMBER_LENGTH do
      members[#members + 1] = string.sub(oldest_joined, at, at + MEMBER_LENGTH - 1)
    end
  end
  return members
end

-- Ends the subject's oldest sessions to make room for one more. It returns their members, and whether that was enough.
local function evict_oldest(count)
  local evicted, excess = {}, count - max_sessions + 1
  for _, member in ipairs(excess > 0 and oldest_members(count) or {}) do
    if #evicted < excess and listed(index_key, member) then
      redis.call('ZREM', index_key, member)
      evicted[#evicted + 1] = member
    end
  end
  return evicted, #evicted >= excess
end

-- Takes how many live sessions the subject has, and returns the reply:
--   begun sealed-token SESSION evicted-members... The caller has the data, so SESSION leaves it out.
--   crowded how-many-more-must-end evicted-members... The session is not stored yet.
local function insert_session(count, end_of_life, version)
  local session = {
    key = session_key, token_hash = token_hash, created = string.format('%016d', now_us),
    idle_ttl = idle_ttl, end_of_life = end_of_life, version = version, subject = subject,
  }
  set_index(session, index_key)
  local evicted, has_place = evict_oldest(count)
  if not has_place then
    return append({'crowded', count - #evicted - max_sessions + 1}, evicted)
  end
  if session.index then
    drop_expired(index_key)
  end
  save_session(session, data)
  return append(remember({'begun', sealed_token, reply_fields(session, '')}), evicted)
end

export(session_key, index_key, subject, max_sessions, insert_session)
