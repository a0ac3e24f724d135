-- The chunks of a session's log that hold the args.wanted entries after args.after, with the seqs of their ends.
local id = args.id or redis.call('HGET', key('names', args.ns), args.name)
local session = id and fields(key('session', id), 'ns', 'status', 'logged') or {}
if session.ns ~= args.ns then
  return nil
end
local chunks, start = {}, nil
local after = '(' .. args.after
local members = redis.call('ZRANGE', key('log', id), after, '+inf', 'BYSCORE', 'LIMIT', 0, args.wanted, 'WITHSCORES')
for i = 1, #members, 2 do
  local member = members[i]
  local space = string.find(member, ' ', 1, true)
  local first = tonumber(string.sub(member, 1, space - 1))
  start = start or math.max(first, args.after + 1)
  if first >= start + args.wanted then
    break
  end
  chunks[#chunks + 1] = { first, tonumber(members[i + 1]), string.sub(member, space + 1) }
end
return { id, session.status, tonumber(session.logged or 0), chunks }
