-- Whether a session that jobs resumed has run its last, and holds room that other jobs wait for.
local woken = redis.call('SISMEMBER', key('jobs', 'woken'), args.id) == 1
local is_last = redis.call('LLEN', key('lane', args.id)) == 1
return woken and is_last and redis.call('EXISTS', key('jobs', 'turns', 'room')) or 0
