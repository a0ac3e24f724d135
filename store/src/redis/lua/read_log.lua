-- The chunks of a session's log that hold the args.wanted entries after args.after, each with the seq of its first.
local id = args.id or redis.call('HGET', key('names', args.ns), args.name)
local session = id and fields(key('session', id), 'ns', 'status', 'logged') or {}
if session.ns ~= args.ns then
  return nil
end
local chunks, start = {}, nil
local members = redis.call('ZRANGE', key('log', id), '(' .. args.after, '+inf', 'BYSCORE', 'LIMIT', 0, args.wanted)
for _, member in ipairs(members) do
  local space = string.find(member, ' ', 1, true)
  local first = tonumber(string.sub(member, 1, space - 1))
  start = start or math.max(first, args.after + 1)
  if first >= start + args.wanted then
    break
  end
  chunks[#chunks + 1] = { first, string.sub(member, space + 1) }
end
return { id, session.status, tonumber(session.logged or 0), chunks }
