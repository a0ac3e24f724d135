-- Contexts to tidy. Each is put off, so that other dispatchers leave it alone, and it comes up again if this one dies.
local due = redis.call('ZRANGE', key('contexts-due'), '-inf', now, 'BYSCORE', 'LIMIT', 0, args.limit)
for _, id in ipairs(due) do
  redis.call('ZADD', key('contexts-due'), now + args.retry, id)
end
return due
