-- Deletes every trace of an ended session.
if not holds(args.id, args.token) then
  return
end
local session = fields(key('session', args.id), 'ns', 'status', 'pin')
if session.pin and redis.call('GET', key('pin', session.pin)) == args.id then
  redis.call('DEL', key('pin', session.pin))
end
tally(session.status, -redis.call('ZREM', key('index', session.ns, session.status), args.id))
redis.call('ZREM', key('due'), args.id)
redis.call('ZREM', key('leases'), args.id)
redis.call('DEL', key('session', args.id), key('log', args.id))
