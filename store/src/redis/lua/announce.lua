-- A worker's entry, which lasts a TTL. Its score is its free capacity, or -1 if it takes no placements.
local entry = key('worker', args.worker)
if args.info then
  redis.call('SET', entry, args.info, 'PX', args.ttl)
  redis.call('ZADD', key('workers'), args.free, args.worker)
else
  redis.call('DEL', entry)
  redis.call('ZREM', key('workers'), args.worker)
end
