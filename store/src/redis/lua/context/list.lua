-- One page of a namespace's contexts, newest first, and how many there are in all.
local index, entries = key('contexts', args.ns), {}
local from = args.after and '(' .. args.after or '+'
for i, id in ipairs(redis.call('ZRANGE', index, from, '-', 'BYLEX', 'REV', 'LIMIT', 0, args.limit)) do
  entries[i] = context_entry(id)
end
return { redis.call('ZCARD', index), entries }
