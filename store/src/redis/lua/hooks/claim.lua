-- Gives a dispatcher the hooks that are due, and puts each off for as long as its try may take.
-- args.busy counts that dispatcher's tries for each origin and path.
local claimed, busy, full = {}, args.busy, 0
for _ in pairs(busy) do
  full = full + 1
end

local function due(list, most)
  return ipairs(most > 0 and redis.call('ZRANGE', list, '-inf', now, 'BYSCORE', 'LIMIT', 0, most) or {})
end

for _, origin in due(key('hooks'), args.most + full) do
  local room = math.min(args.perOrigin - (busy[origin] or 0), args.most - #claimed)
  for _, path in due(key('hooks', origin), room > 0 and room + args.perOrigin or 0) do
    for _, name in due(key('hooks', origin, path), math.min(room, args.perPath - (busy[path] or 0))) do
      local hook = fields(key('hook', name), 'post', 'since', 'tries')
      redis.call('HSET', key('hook', name), 'claim', args.nonce)
      schedule(name, { origin = origin, path = path }, now + args.ttl)
      local age = math.max(0, now - hook.since)
      claimed[#claimed + 1] = { name, origin, path, hook.post, tonumber(hook.tries or 0), age }
      room = room - 1
    end
  end
end
return claimed
