-- Stands before the scripts that file jobs.

local function write(new, about, body, session)
  local job = new.job
  redis.call('HSET', job, 'ns', new.ns, 'id', new.id, 'uid', new.uid, 'created', now, 'about', about)
  redis.call('HSET', job, 'seq', redis.call('INCR', jobs('seq')), new.refused and 'progress' or 'spec', body)
  for name, value in pairs({ session = session, gate = new.gate, limit = new.limit, expires = new.expires }) do
    redis.call('HSET', job, name, value)
  end
end

-- Files a job, unless one has its id. The body is what it is to do or, for one that was refused, why it has failed.
local function file(new, about, body)
  if redis.call('EXISTS', new.job) == 1 then
    return 'ok'
  elseif new.refused then
    write(new, about, body)
    conclude(new.job, 'FAILED')
    return 'ok'
  elseif redis.call('ZCARD', jobs('index', new.ns, 'QUEUED')) >= tonumber(new.most) then
    return 'full'
  end
  local session
  if new.target then
    session = new.target.id or redis.call('HGET', key('names', new.ns), new.target.name)
    local found = session and fields(key('session', session), 'ns', 'status') or {}
    if found.ns ~= new.ns then
      return 'no session'
    elseif found.status ~= 'RUNNING' and found.status ~= 'PAUSED' then
      return 'session ended'
    end
  end
  write(new, about, body, session)
  mark_queued(new.job)
  if not session or redis.call('RPUSH', key('lane', session), new.job) == 1 then
    enter(new.job)
  end
  return 'ok'
end
