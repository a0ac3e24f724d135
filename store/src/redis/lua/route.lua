-- Finds a session, who holds it, and what is known of a command. Writes nothing.
local op, outcome = 'new', nil
if args.op then
  op, outcome = op_state(args.op)
end
local id = args.id or args.name and redis.call('HGET', key('names', args.ns), args.name)
local session = id and fields(key('session', id), 'ns', 'status', 'holder', 'token') or {}
local found
if session.ns == args.ns then
  found = { id = id, status = session.status }
  if not takeable(id) then
    found.holder = { worker = session.holder, token = session.token }
  end
end
return { cjson.encode({ op = op, session = found }), op == 'done' and outcome or '' }
