-- Moves the record (ARGV[2]), the head (ARGV[3], if args.head) and a command's outcome (ARGV[4]) in one step.
if not holds(args.id, args.token) then
  return 'fenced'
end
local hash = key('session', args.id)
-- A copy that was delayed on a dropped connection must not undo a later commit.
local last = fields(hash, 'seqToken', 'seq')
if last.seqToken == args.token and tonumber(last.seq) >= args.seq then
  return 'ok'
end
redis.call('HSET', hash, 'seqToken', args.token, 'seq', args.seq)
redis.call('HDEL', hash, 'from', 'tries', 'shelvedAt')
store(args.id, args.state, ARGV[2])
if args.head then
  redis.call('HSET', hash, 'head', ARGV[3])
end
if args.offer then
  redis.call('HSET', hash, 'offer', args.offer)
end
if args.op then
  finish(args.op, ARGV[4])
end
tell(args.id)
return 'ok'
