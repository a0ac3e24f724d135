-- The entries of the live workers, or of args.worker alone.
local entries = {}
for _, worker in ipairs(args.worker and { args.worker } or redis.call('ZRANGE', key('workers'), 0, -1)) do
  entries[#entries + 1] = redis.call('GET', key('worker', worker)) or nil
end
return entries
