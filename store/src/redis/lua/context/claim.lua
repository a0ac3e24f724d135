-- Gives a writer its turn and its token. With args.new, the context need not exist.
-- Turns only keep writers from undoing each other's work. The token is what makes a write safe.
local id = args.new and args.id or find_context()
if not id or redis.call('HEXISTS', key('context', id), 'deleted') == 1 then
  return { 'missing' }
end
local hash = key('context', id)
local context = fields(hash, 'token', 'grant', 'busyUntil', 'sweepAt', 'record', 'head', 'buried')
if args.write and redis.call('HGET', hash, 'wrote:' .. args.user) == args.write then
  return { 'written' }
end
local busy = tonumber(context.busyUntil or 0) > now
if busy and context.grant ~= args.nonce then
  return { 'busy' }
end
local token = busy and context.token or fence_context(id)
local sweep_at = math.min(not context.buried and context.sweepAt or math.huge, now + args.sweepIn)
redis.call('HSET', hash, 'ns', args.ns, 'grant', args.nonce, 'busyUntil', now + args.ttl, 'sweepAt', sweep_at)
redis.call('HDEL', hash, 'buried')
schedule_context(id)
return { 'granted', id, token, context.record or '', context.head or '' }
