-- Withdraws the intent of a command that was refused before anything ran.
local known = fields(args.op.key, 'token', 'request', 'outcome')
if known.token == args.token and known.request == args.op.request and not known.outcome then
  redis.call('DEL', args.op.key)
end
