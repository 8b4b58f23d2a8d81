-- Stores a new session, for create.lua and login_attach.lua. Their keys and first six arguments are the same.
-- KEYS: session, [index]
-- ARGV: token hash, sealed token, subject, data, idle TTL in ms, most sessions to keep, ...
local remember = include('store/receipt.lua')
local now_us = include('store/clock.lua')
local live_members, drop_expired = include('store/index.lua')
local id_of, set_index, save_session, reply_fields, append = include('record.lua')

local session_key, index_key = KEYS[1], KEYS[2]
local token_hash, sealed_token, subject, data = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local idle_ttl, max_sessions = tonumber(ARGV[5]), tonumber(ARGV[6])

-- Ends the subject's oldest sessions until there is room for one more, and returns their ids.
local function evict_oldest()
  local evicted, excess = {}, drop_expired(index_key) - max_sessions + 1
  if excess > 0 then
    local members = live_members(index_key)
    table.sort(members)
    for i = 1, excess do
      redis.call('ZREM', index_key, members[i])
      evicted[i] = id_of(members[i])
    end
  end
  return evicted
end

-- Returns the reply: begun sealed-token SESSION evicted-ids... The caller has the data, so SESSION leaves it out.
local function insert_session(end_of_life, version)
  local session = {
    key = session_key, token_hash = token_hash, created = string.format('%016d', now_us),
    idle_ttl = idle_ttl, end_of_life = end_of_life, version = version, subject = subject,
  }
  set_index(session, index_key)
  local evicted = session.index and evict_oldest() or {}
  save_session(session, data)
  return append(remember({'begun', sealed_token, reply_fields(session, '')}), evicted)
end

export(session_key, index_key, subject, max_sessions, insert_session)
