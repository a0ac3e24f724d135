-- Ends a queued job. A running one is marked, which keeps its further steps from beginning.
return once(function()
  local status = redis.call('HGET', args.job, 'status')
  if status == 'QUEUED' then
    conclude(args.job, 'CANCELLED')
  elseif status == 'RUNNING' then
    redis.call('HSET', args.job, 'cancel', 1)
  end
  return status and 'ok' or 'no job'
end)
