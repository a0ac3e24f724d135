-- Counts a session that is about to resume against its namespace's limit.
if not holds(args.id, args.token) then
  return 'fenced'
end
return admit(args.ns, args.id) and 'ok' or 'refused'
