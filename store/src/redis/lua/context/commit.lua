-- Moves a context's record (ARGV[2]) and head (ARGV[3]), and stores a command's outcome (ARGV[4]), in one step.
local hash = key('context', args.id)
local context = fields(hash, 'ns', 'token')
-- A second copy of this call must not pass for a lost turn, though other writers may have had theirs since.
local receipt = key('context-commit', args.id, args.token)
if redis.call('EXISTS', receipt) == 1 then
  return 'ok'
elseif context.token ~= args.token then
  return 'fenced'
elseif args.op and op_state(args.op) ~= 'new' then
  return 'repeat'
end
local names = key('context-names', context.ns)
if args.name and (redis.call('HGET', names, args.name) or args.id) ~= args.id then
  return 'taken'
end

unname_context(args.id)
if args.name then
  redis.call('HSET', hash, 'name', args.name)
  redis.call('HSET', names, args.name, args.id)
end
redis.call('HSET', hash, 'record', ARGV[2], 'head', ARGV[3], 'version', args.token)
redis.call('HDEL', hash, 'busyUntil')
if args.write then
  redis.call('HSET', hash, 'wrote:' .. args.user, args.write)
end
redis.call('ZADD', key('contexts', context.ns), 0, args.id)
redis.call('SET', receipt, 1, 'PX', 10 * 60 * 1000)
use_context(args.id)
if args.op then
  finish(args.op, ARGV[4])
end
return 'ok'
