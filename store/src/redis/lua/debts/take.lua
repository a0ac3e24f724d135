-- The debts that their dispatchers have stopped keeping. After an outage, those get the time to come back.
local taken = {}
if now - serving_since() >= args.ttl then
  for i, id in ipairs(redis.call('ZRANGE', key('debts'), '-inf', now, 'BYSCORE', 'LIMIT', 0, args.most)) do
    redis.call('ZADD', key('debts'), now + args.ttl, id)
    taken[i] = { id, redis.call('HGET', key('debts', 'about'), id) or '' }
  end
end
return taken
