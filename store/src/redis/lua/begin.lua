-- Records the intent to run a command, unless something is known of it already.
if not holds(args.id, args.token) then
  return 'fenced'
end
local op = args.op
local state, request = op_state(op)
if state == 'running' and request == op.request then
  return 'ok'
elseif state ~= 'new' then
  return 'refused'
end
redis.call('HSET', op.key, 'print', op.print, 'session', args.id, 'token', args.token, 'request', op.request)
if args.acts then
  redis.call('HSET', op.key, 'acts', 1)
end
redis.call('PEXPIRE', op.key, args.keep)
return 'ok'
