-- The live workers with the most room, best first. Each worker has the last word on whether it has any.
local chosen, offset = {}, 0
while #chosen < args.count do
  local worker = redis.call('ZRANGE', key('workers'), offset, offset, 'REV')[1]
  if not worker then
    break
  elseif redis.call('EXISTS', key('worker', worker)) == 0 then
    redis.call('ZREM', key('workers'), worker)
  else
    offset = offset + 1
    if worker ~= args.except then
      chosen[#chosen + 1] = worker
    end
  end
end
-- Spreads a burst, until that worker's next announcement.
if args.reserve and chosen[1] and tonumber(redis.call('ZSCORE', key('workers'), chosen[1])) > 0 then
  redis.call('ZINCRBY', key('workers'), -1, chosen[1])
end
return chosen
