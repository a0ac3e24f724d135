-- Applies the retention time to a context, and says what may be deleted of its objects, under which token.
local id, hash = args.id, key('context', args.id)
local context = fields(hash, 'ns', 'record', 'head', 'version', 'expiresAt', 'sweepAt', 'busyUntil', 'buried')
local function later()
  redis.call('ZADD', key('contexts-due'), now + 500, id)
  return { 'nothing' }
end

if not context.ns then
  redis.call('ZREM', key('contexts-due'), id)
  return { 'nothing' }
elseif tonumber(context.busyUntil or 0) > now then
  return later()
end
if context.record and tonumber(context.expiresAt) <= now then
  if context_user(id) ~= '' then
    use_context(id)
  else
    remove_context(id)
    context = { sweepAt = now }
  end
end
if (not context.sweepAt or tonumber(context.sweepAt) > now) and (context.record or context.buried) then
  schedule_context(id)
  return { 'nothing' }
end

local readers = key('context-readers', id)
redis.call('ZREMRANGEBYSCORE', readers, '-inf', now)
for _, pin in ipairs(redis.call('ZRANGE', readers, 0, -1)) do
  if pin:match('^%d+') ~= context.version then
    return later()
  end
end
return { context.record and 'sweep' or context.buried and 'forget' or 'bury', fence_context(id), context.head or '' }
