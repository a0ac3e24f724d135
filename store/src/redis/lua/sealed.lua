-- One step of a walk over all sessions, contexts and jobs, each with the bytes that name the key of its record.
local FIELD = { session = 'record', context = 'record', job = 'about' }
local step, found = redis.call('SCAN', args.cursor, 'MATCH', key('*'), 'COUNT', 500), {}
for _, hash in ipairs(step[2]) do
  local kind, id = hash:match('^drover:(%a+):(.+)')
  local field = FIELD[kind]
  local it = field and redis.call('TYPE', hash).ok == 'hash' and fields(hash, 'ns', 'id', 'name', field) or {}
  if it.ns and it[field] then
    found[#found + 1] = { kind, it.ns, it.id or id, it.name or '', it[field]:sub(1, 5) }
  end
end
return { step[1], found }
