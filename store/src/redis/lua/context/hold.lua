-- Renews a reader's pin or a writer's turn for args.ttl, or with 0 lets it go.
local readers = key('context-readers', args.id)
if args.pin and args.ttl == 0 then
  redis.call('ZREM', readers, args.pin)
elseif args.pin then
  redis.call('ZADD', readers, now + args.ttl, args.pin)
  redis.call('PEXPIRE', readers, args.ttl)
else
  local context = fields(key('context', args.id), 'token', 'version')
  if context.token == args.token and context.version ~= args.token then
    redis.call('HSET', key('context', args.id), 'busyUntil', now + args.ttl)
  end
end
