-- Stores a session's news apart from any commit.
if not holds(args.id, args.token) then
  return 'fenced'
end
local hash = key('session', args.id)
if redis.call('HGET', hash, 'told') ~= args.nonce then
  redis.call('HSET', hash, 'told', args.nonce)
  tell(args.id)
end
return 'ok'
