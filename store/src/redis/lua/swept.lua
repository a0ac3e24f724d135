-- Puts off the next tidying of a session whose garbage is gone, unless it has been leased again since.
local session = fields(key('session', args.id), 'token', 'seq')
if session.token == args.token and tonumber(session.seq) == args.seq then
  redis.call('ZADD', key('due'), 'XX', now + args.dueIn, args.id)
end
