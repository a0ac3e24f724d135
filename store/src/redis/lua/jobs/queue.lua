-- Stands before the scripts for jobs. A job is named by the key of its hash.
--
-- A queued job is in one place at a time: behind another in its session's lane, delayed before a retry, waiting at the
-- gate of its concurrency key, or ready. A ready job either needs 'room' for a session, or is 'bound' to one that runs.
-- Each step costs the logarithm of the backlog, and no more.

local function jobs(...)
  return key('jobs', ...)
end

-- The hash's names and values. What the job is to do is only for the dispatcher that runs it.
local function shown(job, with_spec)
  local all, kept = redis.call('HGETALL', job), {}
  for i = 1, #all, 2 do
    if with_spec or all[i] ~= 'spec' then
      kept[#kept + 1] = all[i]
      kept[#kept + 1] = all[i + 1]
    end
  end
  return kept
end

local function set_status(job, status)
  local it = fields(job, 'ns', 'status', 'seq')
  if it.status then
    redis.call('ZREM', jobs('index', it.ns, it.status), job)
  end
  redis.call('ZADD', jobs('index', it.ns, status), it.seq, job)
  redis.call('HSET', job, 'status', status)
  if status == 'QUEUED' then
    redis.call('ZADD', jobs('queued'), 'NX', now, job)
  else
    redis.call('ZREM', jobs('queued'), job)
  end
end

-- The next turn is that of the namespace with the fewest jobs running, and of those, the one served longest ago.
local function rank(ns)
  local score = redis.call('SCARD', jobs('running', ns)) * 2 ^ 36 + (redis.call('HGET', jobs('served'), ns) or 0)
  for _, need in ipairs({ 'room', 'bound' }) do
    if redis.call('EXISTS', jobs('ready', need, ns)) == 1 then
      redis.call('ZADD', jobs('turns', need), score, ns)
    else
      redis.call('ZREM', jobs('turns', need), ns)
    end
  end
end

local function make_ready(job, need)
  local it = fields(job, 'ns', 'seq', 'session')
  redis.call('ZADD', jobs('ready', need or it.session and 'bound' or 'room', it.ns), it.seq, job)
  rank(it.ns)
end

local function pass_gate(job, gate)
  redis.call('ZREM', jobs('waiting', gate), job)
  redis.call('ZREM', jobs('eager', gate), job)
  redis.call('SADD', jobs('passed', gate), job)
  make_ready(job)
end

-- Of those that wait, the 'eager' ones may need no room. A gate that has some is 'contested', until claim.lua looks.
local function open_gate(gate)
  local job = redis.call('ZRANGE', jobs('waiting', gate), 0, 0)[1]
  while job and redis.call('SCARD', jobs('passed', gate)) < tonumber(redis.call('HGET', job, 'limit')) do
    pass_gate(job, gate)
    job = redis.call('ZRANGE', jobs('waiting', gate), 0, 0)[1]
  end
  redis.call(redis.call('EXISTS', jobs('eager', gate)) == 1 and 'SADD' or 'SREM', jobs('contested'), gate)
end

-- For a job that no other of its session is ahead of.
local function enter(job)
  local it = fields(job, 'gate', 'seq', 'session')
  if it.gate then
    redis.call('ZADD', jobs('waiting', it.gate), it.seq, job)
    if it.session then
      redis.call('ZADD', jobs('eager', it.gate), it.seq, job)
    end
    open_gate(it.gate)
  else
    make_ready(job)
  end
end

local function mark_queued(job)
  set_status(job, 'QUEUED')
  local expires = redis.call('HGET', job, 'expires')
  if expires then
    redis.call('ZADD', jobs('expiring'), expires, job)
  end
end

-- Takes a job out of wherever it is, but for its session's lane.
local function leave(job)
  local it = fields(job, 'ns', 'gate')
  local ns = it.ns
  for _, list in ipairs({ 'ready:room:' .. ns, 'ready:bound:' .. ns, 'delayed', 'expiring', 'claims' }) do
    redis.call('ZREM', jobs(list), job)
  end
  for _, set in ipairs({ 'running:' .. ns, 'roomy:' .. ns, 'roomy' }) do
    redis.call('SREM', jobs(set), job)
  end
  started(ns, job)
  redis.call('HDEL', job, 'claim', 'run', 'own', 'started')
  if it.gate then
    redis.call('ZREM', jobs('waiting', it.gate), job)
    redis.call('ZREM', jobs('eager', it.gate), job)
    redis.call('SREM', jobs('passed', it.gate), job)
    open_gate(it.gate)
  end
  rank(ns)
end

local function leave_lane(job, session)
  local lane = key('lane', session)
  local was_first = redis.call('LINDEX', lane, 0) == job
  redis.call('LREM', lane, 1, job)
  local first = redis.call('LINDEX', lane, 0)
  if not first then
    redis.call('SREM', jobs('woken'), session)
  elseif was_first then
    enter(first)
  end
end

-- The one way to a final status, which also puts the job's event in the outbox.
local function conclude(job, status)
  leave(job)
  set_status(job, status)
  local session = redis.call('HGET', job, 'session')
  if session then
    leave_lane(job, session)
  end
  redis.call('HDEL', job, 'spec')
  redis.call('HSET', job, 'ended', now)
  redis.call('ZADD', jobs('ended'), now, job)
  redis.call('XADD', key('outbox'), '*', 'job', job)
end

-- Runs a command once for its idempotency key. It gives a word, and the job that it is about if it did anything.
local function once(command)
  local state, job = 'new', nil
  if args.op then
    state, job = op_state(args.op)
  end
  if state == 'done' then
    return { 'ok', shown(job) }
  elseif state ~= 'new' then
    return { 'mismatch', {} }
  end
  local word = command()
  if word ~= 'ok' then
    return { word, {} }
  elseif args.op then
    finish(args.op, args.job)
  end
  return { word, shown(args.job) }
end
