-- Says whether a session may use a tab of an outside Chrome. A pin counts only while the session that holds it runs.
-- With `pin`, the tab becomes the session's one pinned tab. With no tab, the session gives its pin up.
if not holds(args.id, args.token) then
  return 'fenced'
end
local session = key('session', args.id)
local holder = args.tab and redis.call('GET', key('pin', args.tab))
if holder == args.id then
  return 'ok'
elseif holder and redis.call('HGET', key('session', holder), 'status') == 'RUNNING' then
  return 'locked'
end
if args.pin then
  local last = redis.call('HGET', session, 'pin')
  if last and redis.call('GET', key('pin', last)) == args.id then
    redis.call('DEL', key('pin', last))
  end
  if args.tab then
    redis.call('SET', key('pin', args.tab), args.id)
    redis.call('HSET', session, 'pin', args.tab)
  end
end
return 'ok'
