-- Claims an operation that is neither done nor under another's live claim.
-- KEYS: operation
-- ARGV: claimant, fingerprint, claim ttl, retention, whether the caller will wait
-- Returns: started attempt ttl | busy ms-to-lapse | done state result | mismatch
local claimant, fingerprint, ttl = ARGV[1], ARGV[2], tonumber(ARGV[3])

local op = load()
if op and op.fingerprint ~= fingerprint then
  return {'mismatch'}
end
if op and op.done then
  return {'done', op.state, stored_result()}
end
if op and op.live then
  if op.claimant == claimant then
    return {'started', op.attempt, op.ends - now}
  end
  if ARGV[5] == '1' and not op.awaited then
    op.awaited = true
    keep_working(operation_key)
    save(op)
  end
  return {'busy', op.ends - now + 1}
end

-- A repeat that finds its own claim over gets a new attempt too, so a claim that ended never comes back to life.
local attempt = op and op.attempt + 1 or 1
save({
  state = 'c', claimant = claimant, attempt = attempt, ends = now + ttl,
  retention = tonumber(ARGV[4]), fingerprint = fingerprint,
})
return {'started', attempt, ttl}
