-- One page of a namespace's jobs, newest first, and how many there are in all.
local found, total = {}, 0
for _, status in ipairs(args.statuses) do
  local index = jobs('index', args.ns, status)
  total = total + redis.call('ZCARD', index)
  local from = args.after and '(' .. args.after or '+inf'
  local scored = redis.call('ZRANGE', index, from, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, args.limit, 'WITHSCORES')
  for i = 1, #scored, 2 do
    found[#found + 1] = { job = scored[i], seq = tonumber(scored[i + 1]) }
  end
end
table.sort(found, function(a, b)
  return a.seq > b.seq
end)
local page = {}
for i = 1, math.min(#found, args.limit) do
  page[i] = shown(found[i].job)
end
return { total, page }
