-- Stands before the scripts that store a session's news. That comes last in ARGV: a chunk of log, then the notices.

-- A chunk's score is the seq of its last entry, and it begins with that of its first.
local function append_log(id, chunk)
  local session, log = key('session', id), key('log', id)
  local last = redis.call('HINCRBY', session, 'logged', args.news.entries)
  local member = string.format('%.0f ', last - args.news.entries + 1) .. chunk
  redis.call('ZADD', log, last, member)
  local size = redis.call('HINCRBY', session, 'logBytes', #member)
  local most = tonumber(args.news.most) or size
  while size > most and size > #member do
    size = redis.call('HINCRBY', session, 'logBytes', -#redis.call('ZPOPMIN', log)[1])
  end
end

local function tell(id)
  local first_notice = #ARGV - args.news.notices + 1
  if args.news.entries > 0 then
    append_log(id, ARGV[first_notice - 1])
  end
  for i = first_notice, #ARGV do
    redis.call('XADD', key('outbox'), '*', 'notice', ARGV[i])
  end
end
