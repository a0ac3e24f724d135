-- One page of a namespace's records, newest first, and how many there are in all.
local ids, total = {}, 0
for _, status in ipairs(args.statuses) do
  local index = key('index', args.ns, status)
  total = total + redis.call('ZCARD', index)
  local from = args.after and '(' .. args.after or '+'
  for _, id in ipairs(redis.call('ZRANGE', index, from, '-', 'BYLEX', 'REV', 'LIMIT', 0, args.limit)) do
    ids[#ids + 1] = id
  end
end
table.sort(ids)
local records = {}
for i = #ids, math.max(1, #ids - args.limit + 1), -1 do
  records[#records + 1] = { ids[i], redis.call('HGET', key('session', ids[i]), 'record') }
end
return { total, records }
