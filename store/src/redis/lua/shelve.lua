-- Puts off the next look at a session that nobody holds or can read. Gives the milliseconds since the first such look,
-- or -1 if this is the first. A commit starts the count afresh.
local hash = key('session', args.id)
local session = fields(hash, 'ns', 'holder', 'shelvedAt')
if not session.ns or session.holder then
  return 0
end
redis.call('HSETNX', hash, 'shelvedAt', now)
redis.call('ZADD', key('leases'), 'XX', now + args.delay, args.id)
redis.call('ZADD', key('due'), 'XX', now + args.delay, args.id)
return session.shelvedAt and math.max(0, now - session.shelvedAt) or -1
