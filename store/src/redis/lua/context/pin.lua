-- Reads a context's head, and keeps sweeps away from that head's objects until the pin is let go or runs out.
local id = find_context()
if not id then
  return false
end
local context = fields(key('context', id), 'head', 'version')
local pin, readers = context.version .. ':' .. args.nonce, key('context-readers', id)
redis.call('ZADD', readers, now + args.ttl, pin)
redis.call('PEXPIRE', readers, args.ttl)
use_context(id)
-- The session's copy of the login is garbage unless it gets a record. Another worker may have given it one already.
if args.starting and redis.call('EXISTS', key('session', args.starting)) == 0 then
  redis.call('ZADD', key('unborn'), now + args.startWithin, args.starting)
end
return { context_entry(id), context.head, pin }
