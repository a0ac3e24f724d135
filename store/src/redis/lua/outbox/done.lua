-- Removes entries that NATS has stored, and schedules their webhooks, which follow in ARGV in the same order.
local at = 1
for _, entry in ipairs(args.entries) do
  local first = redis.call('XDEL', key('outbox'), entry.id) == 1
  for _, hook in ipairs(entry.hooks) do
    at = at + 1
    if first then
      local hash = key('hook', hook.name)
      redis.call('DEL', hash)
      redis.call('HSET', hash, 'post', ARGV[at], 'origin', hook.origin, 'path', hook.path, 'since', now)
      if type(entry.job) == 'string' and redis.call('EXISTS', entry.job) == 1 then
        redis.call('HSET', hash, 'job', entry.job)
        redis.call('HSET', entry.job, 'hook', 'PENDING')
      end
      schedule(hook.name, hook, now)
    end
  end
end
if redis.call('GET', key('outbox', 'turn')) == args.nonce then
  redis.call('DEL', key('outbox', 'turn'))
end
