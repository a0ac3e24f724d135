-- Stands before every script. ARGV[1] is a JSON object of arguments, and further ARGV are sealed bytes.
-- A script may run twice when its reply is lost, so each is safe to repeat. None rolls back, so each checks before it writes.
-- Tokens are strings: cjson and tostring would round them.

local args = cjson.decode(ARGV[1])
for name, value in pairs(args) do
  if value == cjson.null then
    args[name] = nil
  end
end

local time = redis.call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)

local function key(...)
  return 'drover:' .. table.concat({ ... }, ':')
end

local function fields(hash, ...)
  local values, named = redis.call('HMGET', hash, ...), {}
  for i, name in ipairs({ ... }) do
    named[name] = values[i] or nil
  end
  return named
end

local function is_holder(id, token)
  local session = fields(key('session', id), 'token', 'holder')
  return session.holder ~= nil and session.token == token
end

-- The check before each write. A test of the fault checker replaces it.
local holds = is_holder

-- Dispatchers and workers call in several times a second, so a longer silence means that Redis was away.
local SILENCE_MS = 1000

local function serving_since()
  local clock = fields(key('clock'), 'seen', 'since')
  if not clock.seen or now - clock.seen > SILENCE_MS then
    return now, 0
  end
  return tonumber(clock.since), tonumber(clock.seen)
end

local function note_serving()
  local since, seen = serving_since()
  if now - seen >= 150 then
    redis.call('HSET', key('clock'), 'seen', now, 'since', since)
  end
end

-- A lease that ran out while Redis was away gives its holder two TTLs to come back.
local function takeable(id)
  local session = fields(key('session', id), 'holder', 'ttl')
  if not session.holder then
    return true
  end
  local expiry, since = tonumber(redis.call('ZSCORE', key('leases'), id) or 0), serving_since()
  return now > expiry and (expiry - session.ttl >= since or now > since + 2 * session.ttl)
end

local function hold(id, token)
  redis.call('HSET', key('session', id), 'token', token, 'holder', args.worker, 'ttl', args.ttl)
  redis.call('HDEL', key('session', id), 'offer', 'from', 'evict')
  redis.call('ZADD', key('leases'), now + args.ttl, id)
end

-- The clock keeps a Redis that forgot a write from issuing an old number again.
local function grant(id)
  local token = string.format('%.0f', math.max((redis.call('HGET', key('session', id), 'token') or 0) + 1, now_us))
  note_serving()
  hold(id, token)
  redis.call('HSET', key('session', id), 'grant', args.nonce)
  return token
end

-- Counts a session as running in its namespace, unless that is at its limit.
local function admit(ns, id)
  local running = key('running', ns)
  if args.limit and redis.call('SISMEMBER', running, id) == 0 and redis.call('SCARD', running) >= args.limit then
    return false
  end
  redis.call('SADD', running, id)
  return true
end

local function unname(session, id)
  if session.name and redis.call('HGET', key('names', session.ns), session.name) == id then
    redis.call('HDEL', key('names', session.ns), session.name)
  end
end

-- The room that a job was promised now shows in its worker's own count, or is no longer needed.
local function started(ns, job)
  redis.call('SREM', key('jobs', 'starting'), job)
  redis.call('SREM', key('jobs', 'starting', ns), job)
end

-- Keeps a count for the whole fleet, so that metrics need not walk its namespaces.
local function tally(name, change)
  if change ~= 0 and redis.call('HINCRBY', key('counts'), name, change) <= 0 then
    redis.call('HDEL', key('counts'), name)
  end
end

-- Writes a record, and keeps the indexes in step with it.
local function store(id, state, record)
  local session = fields(key('session', id), 'ns', 'name', 'status')
  redis.call('HSET', key('session', id), 'record', record, 'status', state.status)
  if state.status ~= session.status then
    if session.status then
      tally(session.status, -redis.call('ZREM', key('index', session.ns, session.status), id))
    end
    tally(state.status, redis.call('ZADD', key('index', session.ns, state.status), 0, id))
    -- A job that waits for room to resume the session may need none now.
    local job = state.status ~= 'PAUSED' and redis.call('LINDEX', key('lane', id), 0)
    if job then
      redis.call('SADD', key('jobs', 'stirred'), job)
      started(session.ns, job)
    end
    if state.status == 'RUNNING' then
      redis.call('ZREM', key('due'), id)
    elseif state.status ~= 'PAUSED' then
      unname(session, id)
    end
  end
  if state.status ~= 'RUNNING' then
    redis.call('SREM', key('running', session.ns), id)
    redis.call('ZADD', key('due'), now + state.dueIn, id)
  end
end

-- A job's step may begin only while its attempt runs.
local function unbegun(op)
  local job = op.job and fields(op.job[1], 'run', 'cancel')
  return job and (job.run ~= op.job[2] or job.cancel) and 'mismatch' or 'new'
end

-- What is known of a command: 'new', 'running', 'done' (with its outcome), 'unknown' or 'mismatch'.
local function op_state(op)
  local known = fields(op.key, 'print', 'session', 'token', 'request', 'acts', 'outcome')
  if not known.print then
    return unbegun(op)
  elseif known.print ~= op.print then
    return 'mismatch'
  elseif known.outcome then
    return 'done', known.outcome
  elseif is_holder(known.session, known.token) then
    return 'running', known.request
  end
  return known.acts and 'unknown' or unbegun(op)
end

local function finish(op, outcome)
  redis.call('DEL', op.key)
  redis.call('HSET', op.key, 'print', op.print, 'outcome', outcome)
  redis.call('PEXPIRE', op.key, op.keep)
end
