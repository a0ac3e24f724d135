-- Gives a lease up. A session that is still recorded as running is then taken over at once.
if not holds(args.id, args.token) then
  return
end
local hash = key('session', args.id)
local session = fields(hash, 'ns', 'status')
redis.call('HDEL', hash, 'holder', 'ttl', 'offer', 'evict')
if session.status == 'RUNNING' then
  redis.call('HSETNX', hash, 'tries', 0)
  redis.call('ZADD', key('leases'), now, args.id)
else
  redis.call('HDEL', hash, 'tries')
  redis.call('ZREM', key('leases'), args.id)
  redis.call('SREM', key('running', session.ns), args.id)
end
