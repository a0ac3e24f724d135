-- Records how a try came out, unless the hook has been claimed or scheduled again since.
local hash = key('hook', args.name)
local hook = fields(hash, 'claim', 'origin', 'path', 'job')
if hook.claim ~= args.nonce then
  return
end
if hook.job and redis.call('EXISTS', hook.job) == 1 then
  redis.call('HSET', hook.job, 'hook', args.status)
  redis.call('HINCRBY', hook.job, 'hookTries', 1)
  if args.error then
    redis.call('HSET', hook.job, 'hookError', args.error)
  else
    redis.call('HDEL', hook.job, 'hookError')
  end
end
if args.delay then
  redis.call('HDEL', hash, 'claim')
  redis.call('HINCRBY', hash, 'tries', 1)
else
  redis.call('DEL', hash)
end
schedule(args.name, hook, args.delay and now + args.delay)
