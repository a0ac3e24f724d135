-- Finds what needs a dispatcher: leases that ran out, sessions due for tidying, and forks that never got a record.
note_serving()
local function named(id)
  local ns = redis.call('HGET', key('session', id), 'ns')
  return ns and { ns, id }
end

local orphans = {}
for _, id in ipairs(redis.call('ZRANGE', key('leases'), '-inf', now, 'BYSCORE', 'LIMIT', 0, args.orphans)) do
  if takeable(id) then
    orphans[#orphans + 1] = named(id) or nil
  end
end

-- Each is put off, so that other dispatchers leave it alone, and it comes up again if this one dies.
local due = {}
for _, id in ipairs(redis.call('ZRANGE', key('due'), '-inf', now, 'BYSCORE', 'LIMIT', 0, args.due)) do
  redis.call('ZADD', key('due'), now + args.retry, id)
  due[#due + 1] = named(id) or nil
end

return { orphans, due, redis.call('ZRANGE', key('unborn'), '-inf', now - 1, 'BYSCORE', 'LIMIT', 0, 1) }
