-- Has an ended job's webhook sent again, on a new schedule.
return once(function()
  local it = fields(args.job, 'status', 'ended')
  if not it.ended then
    return it.status and 'not ended' or 'no job'
  end
  redis.call('HSET', args.job, 'hook', 'PENDING')
  redis.call('XADD', key('outbox'), '*', 'again', args.job)
  return 'ok'
end)
