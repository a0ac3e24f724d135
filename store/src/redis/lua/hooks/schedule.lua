-- Stands before the scripts for webhooks. The schedule is a tree of origins, their paths and those paths' hooks, each
-- scored by when it is next due, so that a receiver with a long backlog is passed over in one step.

local function lift(list, parent, member)
  local first = redis.call('ZRANGE', list, 0, 0, 'WITHSCORES')[2]
  if first then
    redis.call('ZADD', parent, first, member)
  else
    redis.call('ZREM', parent, member)
  end
end

-- With no time, the hook leaves the schedule.
local function schedule(name, receiver, time)
  local origin, path = key('hooks', receiver.origin), key('hooks', receiver.origin, receiver.path)
  if time then
    tally('hooks', redis.call('ZADD', path, time, name))
  else
    tally('hooks', -redis.call('ZREM', path, name))
  end
  lift(path, origin, receiver.path)
  lift(origin, key('hooks'), receiver.origin)
end
