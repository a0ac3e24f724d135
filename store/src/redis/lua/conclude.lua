-- Stores the outcome of a command that no lease covers. The first one stands.
if op_state(args.op) == 'new' then
  finish(args.op, ARGV[2])
end
