-- Makes a session's record (ARGV[2]) and head (ARGV[3]), and stores the command's outcome (ARGV[4]).
-- With args.worker, that worker gets the first lease.
local session = key('session', args.id)
local existing = fields(session, 'ns', 'grant', 'token')
if existing.ns then
  return existing.grant == args.nonce and { 'created', existing.token or '0' } or { 'taken', '' }
end
if args.op then
  local state, request = op_state(args.op)
  if state ~= 'new' and not (state == 'running' and request == args.op.request) then
    return { 'taken', '' }
  end
end
if args.name and redis.call('HEXISTS', key('names', args.ns), args.name) == 1 then
  return { 'taken', '' }
end
if args.foretold and tonumber(redis.call('ZSCORE', key('unborn'), args.id) or 0) < now then
  return { 'taken', '' }
end
if args.worker and not admit(args.ns, args.id) then
  return { 'limit', '' }
end

redis.call('ZREM', key('unborn'), args.id)
redis.call('HSET', session, 'ns', args.ns, 'head', ARGV[3], 'grant', args.nonce)
if args.floor then
  redis.call('HSET', session, 'token', args.floor)
end
if args.name then
  redis.call('HSET', session, 'name', args.name)
  redis.call('HSET', key('names', args.ns), args.name, args.id)
end
store(args.id, args.state, ARGV[2])
if args.op then
  finish(args.op, ARGV[4])
end
if args.op and args.op.job then
  redis.call('HSET', session, 'job', args.op.job[1])
  redis.call('HSET', args.op.job[1], 'own', args.id)
  started(args.ns, args.op.job[1])
end
tell(args.id)
return { 'created', args.worker and grant(args.id) or '0' }
