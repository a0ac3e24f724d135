-- Whether jobs are queued for a session, or it is the own session of a job's attempt.
local job = redis.call('HGET', key('session', args.id), 'job')
local owned = job and redis.call('HGET', job, 'own') == args.id
return owned and 1 or redis.call('EXISTS', key('lane', args.id))
