-- Renews all of a worker's leases. For each: 0 if it is lost, 1 if it is renewed, 2 if dispatchers cannot reach its holder.
-- Of all that Redis does for an idle session, this is the most, so the leases share their writes.
local AT_ONCE = 1000
note_serving()
local answers, renewed, expiry = {}, {}, string.format('%.0f', now + args.ttl)
for i, lease in ipairs(args.leases) do
  local id, token = lease[1], lease[2]
  answers[i] = 0
  if holds(id, token) then
    renewed[#renewed + 1] = expiry
    renewed[#renewed + 1] = id
    answers[i] = 1 + redis.call('HDEL', key('session', id), 'evict')
  end
end
for first = 1, #renewed, 2 * AT_ONCE do
  redis.call('ZADD', key('leases'), unpack(renewed, first, math.min(#renewed, first + 2 * AT_ONCE - 1)))
end
return answers
