-- ARGV: version, the request's part of a claim, claim ttl in ms, 1 if the caller will wait
local version, request = ARGV[1], ARGV[2]
local e = load()
if readable(e, version) and e.fresh >= now then
  return answer('ok', '', e, version)
end

local live = e.claimed >= now
if live and string.sub(e.claim, 1, #request) ~= request then
  if readable(e, version) then
    return answer('ok', '', e, version)
  end
  if ARGV[4] == '1' and not e.awaited then
    e.awaited = true
    save(e)
  end
  return {'busy', e.claimed - now}
end

-- A copy of this request can arrive late, after a delete. It must not revive the claim that the delete ended.
if not live then
  e.claim = request .. string.format('%016d', now_us)
end
e.claimed = math.max(e.claimed, now + tonumber(ARGV[3]))
local reply = answer('claimed', e.claim, e, version)
save(e)
return reply
