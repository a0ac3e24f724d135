-- One page of a namespace's records, newest first, and how many there are in all.
local ids, total = {}, 0
local oldest = args.from and '[' .. args.from or '-'
local function below(id)
  return id and '(' .. id or '+'
end
for _, status in ipairs(args.statuses) do
  local index = key('index', args.ns, status)
  total = total + redis.call('ZLEXCOUNT', index, oldest, below(args.to))
  local newest = redis.call('ZRANGE', index, below(args.before), oldest, 'BYLEX', 'REV', 'LIMIT', 0, args.limit)
  for _, id in ipairs(newest) do
    ids[#ids + 1] = id
  end
end
table.sort(ids)
local records = {}
for i = #ids, math.max(1, #ids - args.limit + 1), -1 do
  records[#records + 1] = { ids[i], redis.call('HGET', key('session', ids[i]), 'record') }
end
return { total, records }
