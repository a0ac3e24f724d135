-- The event is in the outbox, or there is none to tell.
redis.call('ZREM', key('debts'), args.id)
redis.call('HDEL', key('debts', 'about'), args.id)
