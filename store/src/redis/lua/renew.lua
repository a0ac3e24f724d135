-- Renews all of a worker's leases. For each: 0 if it is lost, 1 if it is renewed, 2 if dispatchers cannot reach its holder.
note_serving()
local answers = {}
for i, lease in ipairs(args.leases) do
  local id, token = lease[1], lease[2]
  answers[i] = 0
  if holds(id, token) then
    redis.call('ZADD', key('leases'), now + args.ttl, id)
    answers[i] = 1 + redis.call('HDEL', key('session', id), 'evict')
  end
end
return answers
