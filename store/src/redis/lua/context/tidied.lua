-- Notes that what `tidy` asked for is done, unless a writer has had a turn since.
local hash = key('context', args.id)
if redis.call('HGET', hash, 'token') == args.token then
  if args.done == 'forget' then
    redis.call('DEL', hash)
  elseif args.done == 'bury' then
    redis.call('HSET', hash, 'buried', 1, 'sweepAt', now + args.forgetIn)
  else
    redis.call('HDEL', hash, 'sweepAt')
  end
end
if redis.call('EXISTS', hash) == 1 then
  schedule_context(args.id)
else
  redis.call('ZREM', key('contexts-due'), args.id)
end
