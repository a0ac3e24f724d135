-- Ends an attempt, with the job's progress in ARGV[2]. From here on none of its steps can begin.
local job = args.job
local it = fields(job, 'claim', 'own', 'cancel')
if it.claim ~= args.nonce then
  return 'done'
elseif args.unbegun and redis.call('EXISTS', args.batch) == 1 then
  return 'begun'
elseif it.own and it.own ~= args.released then
  return it.own
end
redis.call('DEL', args.create, args.batch)
redis.call('HSET', job, 'progress', ARGV[2], 'attempts', args.attempts)
if it.cancel and args.status ~= 'SUCCEEDED' then
  conclude(job, 'CANCELLED')
elseif args.status == 'QUEUED' then
  leave(job)
  mark_queued(job)
  redis.call('ZADD', jobs('delayed'), now + args.delay, job)
else
  conclude(job, args.status)
end
return 'done'
