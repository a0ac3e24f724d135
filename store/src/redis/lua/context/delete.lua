-- Deletes a context, and stores the command's outcome (ARGV[2]).
if op_state(args.op) ~= 'new' then
  return 'repeat'
elseif not find_context() then
  return 'missing'
end
remove_context(args.id)
finish(args.op, ARGV[2])
return 'ok'
