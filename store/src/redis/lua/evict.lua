-- Asks a holder that answers nothing over NATS to give the session up.
if holds(args.id, args.token) then
  redis.call('HSET', key('session', args.id), 'evict', 1)
end
