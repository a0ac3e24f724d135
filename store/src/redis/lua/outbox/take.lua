-- The oldest entries, unless another dispatcher is at them. One at a time keeps the events in order.
local entries = redis.call('XRANGE', key('outbox'), '-', '+', 'COUNT', args.most)
if #entries == 0 or (redis.call('GET', key('outbox', 'turn')) or args.nonce) ~= args.nonce then
  return {}
end
redis.call('SET', key('outbox', 'turn'), args.nonce, 'PX', args.ttl)
local taken = {}
for i, entry in ipairs(entries) do
  taken[i] = { entry[1], entry[2][1], entry[2][2] }
end
return taken
