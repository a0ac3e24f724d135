-- Notes that a dispatcher owes an event (ARGV[2]). With no ARGV[2], it still does.
if ARGV[2] then
  redis.call('HSET', key('debts', 'about'), args.id, ARGV[2])
end
if redis.call('HEXISTS', key('debts', 'about'), args.id) == 1 then
  redis.call('ZADD', key('debts'), now + args.ttl, args.id)
end
