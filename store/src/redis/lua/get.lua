-- A session's id, record and head.
local id = args.id or redis.call('HGET', key('names', args.ns), args.name)
local session = id and fields(key('session', id), 'ns', 'record', 'head') or {}
return session.ns == args.ns and { id, session.record, args.head and session.head or '' } or nil
