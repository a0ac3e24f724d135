-- Notes that objects will be written for a session that has no record yet. If none follows in time, they are garbage.
redis.call('ZADD', key('unborn'), now + args.within, args.id)
