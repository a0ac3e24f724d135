-- Adds a process's own addresses to those of the fleet, and gives them all.
for _, address in ipairs(args.addresses) do
  redis.call('ZADD', key('servers'), now + args.ttl, address)
end
redis.call('ZREMRANGEBYSCORE', key('servers'), '-inf', now)
return redis.call('ZRANGE', key('servers'), 0, -1)
