-- The live workers with the most room, best first. Each worker has the last word on whether it has any.
local workers, chosen, offset = key('workers'), {}, 0
local except, least = {}, args.least or '-inf'
for _, worker in ipairs(args.except) do
  except[worker] = true
end
repeat
  local some = redis.call('ZRANGE', workers, '+inf', least, 'BYSCORE', 'REV', 'LIMIT', offset, args.count - #chosen)
  for _, worker in ipairs(some) do
    if redis.call('EXISTS', key('worker', worker)) == 0 then
      redis.call('ZREM', workers, worker)
    else
      offset = offset + 1
      chosen[#chosen + 1] = not except[worker] and worker or nil
    end
  end
until #some == 0 or #chosen == args.count
-- Spreads a burst, until that worker's next announcement.
if args.reserve and chosen[1] and tonumber(redis.call('ZSCORE', workers, chosen[1])) > 0 then
  redis.call('ZINCRBY', workers, -1, chosen[1])
end
return chosen
