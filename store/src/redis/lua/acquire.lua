-- Grants the lease of a session that nobody holds, or whose holder offered it under args.offer.
local hash = key('session', args.id)
local session = fields(hash, 'ns', 'token', 'holder', 'grant', 'offer')
if not session.ns then
  return nil
end
local token = session.token
local orphaned = math.max(0, now - (redis.call('ZSCORE', key('leases'), args.id) or now))
if session.grant ~= args.nonce or session.holder ~= args.worker then
  if args.offer and session.offer ~= args.offer or not args.offer and not takeable(args.id) then
    return nil
  end
  token = grant(args.id)
  if args.offer then
    redis.call('HSET', hash, 'from', session.token)
  elseif session.holder or redis.call('HEXISTS', hash, 'tries') == 1 then
    redis.call('HINCRBY', hash, 'tries', 1)
  end
end
local stored = fields(hash, 'record', 'head', 'tries')
return { token, stored.record, stored.head, tonumber(stored.tries or 0), orphaned }
