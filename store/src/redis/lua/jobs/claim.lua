-- Sees to what is due, and gives a dispatcher up to args.most jobs to run. If there is nothing to do, it writes nothing.
local STEP = 100
-- Room is judged by the emptiest few workers, so that the cost does not grow with the fleet.
local WORKERS_SEEN = 32
local claimed, more = {}, false

local function due(list, time, most)
  local found = redis.call('ZRANGE', jobs(list), '-inf', time, 'BYSCORE', 'LIMIT', 0, most)
  more = more or #found == STEP
  return ipairs(found)
end

local function expire(job)
  redis.call('HSET', job, 'expired', 1)
  conclude(job, 'FAILED')
end

local function claim(job)
  redis.call('HSET', job, 'claim', args.nonce)
  redis.call('ZADD', jobs('claims'), now + args.ttl, job)
  claimed[#claimed + 1] = shown(job, true)
end

local function start(job, takes_room)
  local it = fields(job, 'ns', 'uid', 'session', 'expires')
  if it.expires and tonumber(it.expires) <= now then
    return expire(job)
  end
  redis.call('ZREM', jobs('expiring'), job)
  set_status(job, 'RUNNING')
  redis.call('HINCRBY', job, 'attempts', 1)
  redis.call('HSET', job, 'run', it.uid .. '-' .. redis.call('HINCRBY', job, 'runs', 1), 'started', now)
  redis.call('SADD', jobs('running', it.ns), job)
  if takes_room then
    redis.call('SADD', jobs('starting'), job)
    redis.call('SADD', jobs('starting', it.ns), job)
    if it.session then
      redis.call('SADD', jobs('woken'), it.session)
    end
  end
  if takes_room or redis.call('SISMEMBER', jobs('woken'), it.session) == 1 then
    redis.call('SADD', jobs('roomy'), job)
    redis.call('SADD', jobs('roomy', it.ns), job)
  end
  redis.call('HSET', jobs('served'), it.ns, redis.call('HINCRBY', jobs('served'), '*', 1))
  rank(it.ns)
  claim(job)
end

-- Jobs leave a share of the capacity free. Only a job that would be the only one may take the last place.
local function has_room(pool, suffix)
  local free = pool.free - redis.call('SCARD', jobs('starting' .. suffix))
  local held, headroom = redis.call('SCARD', jobs('roomy' .. suffix)), math.ceil(pool.capacity * args.headroom / 100)
  return free > 0 and (held == 0 or free > headroom and (pool.partial or held < pool.capacity - headroom))
end

local function fleet()
  local workers = redis.call('ZRANGE', key('workers'), '+inf', 0, 'BYSCORE', 'REV', 'LIMIT', 0, WORKERS_SEEN)
  local pool = { free = 0, capacity = 0, partial = #workers == WORKERS_SEEN }
  for _, id in ipairs(workers) do
    local entry = redis.call('GET', key('worker', id))
    if entry then
      local worker = cjson.decode(entry)
      pool.free = pool.free + math.max(0, worker.capacity - worker.sessions)
      pool.capacity = pool.capacity + worker.capacity
    else
      redis.call('ZREM', key('workers'), id)
    end
  end
  return pool
end

local function is_below_limit(ns)
  local limit = args.limit
  return not limit or has_room({ capacity = limit, free = limit - redis.call('SCARD', key('running', ns)) }, ':' .. ns)
end

local function is_paused(job)
  return redis.call('HGET', key('session', redis.call('HGET', job, 'session')), 'status') == 'PAUSED'
end

local function start_bound()
  local ns = redis.call('ZRANGE', jobs('turns', 'bound'), 0, 0)[1]
  if not ns then
    return false
  end
  local job = redis.call('ZPOPMIN', jobs('ready', 'bound', ns))[1]
  if is_paused(job) then
    make_ready(job, 'room')
    local gate = redis.call('HGET', job, 'gate')
    if gate then
      open_gate(gate)
    end
  else
    start(job, false)
  end
  return true
end

local pool, passed_over = nil, 0
local function start_with_room()
  local ns = redis.call('ZRANGE', jobs('turns', 'room'), passed_over, passed_over)[1]
  while ns and not is_below_limit(ns) do
    passed_over = passed_over + 1
    ns = redis.call('ZRANGE', jobs('turns', 'room'), passed_over, passed_over)[1]
  end
  pool = pool or ns and fleet()
  if not ns or not has_room(pool, '') then
    return false
  end
  start(redis.call('ZPOPMIN', jobs('ready', 'room', ns))[1], true)
  return true
end

-- There is no room, so a job that waits for some gives its place at the gate to one whose session runs. That session
-- may itself be what takes the room, and does not end while it has a job.
local function yield_gate()
  local gate = redis.call('SRANDMEMBER', jobs('contested'))
  if not gate then
    return false
  end
  local eager = redis.call('ZRANGE', jobs('eager', gate), 0, 0)[1]
  if eager and is_paused(eager) then
    redis.call('ZREM', jobs('eager', gate), eager)
    return true
  end
  local passed = eager and redis.call('SMEMBERS', jobs('passed', gate)) or {}
  for _, job in ipairs(passed) do
    local it = fields(job, 'ns', 'seq')
    local fits = #passed <= tonumber(redis.call('HGET', eager, 'limit'))
    if fits and redis.call('ZREM', jobs('ready', 'room', it.ns), job) == 1 then
      redis.call('SREM', jobs('passed', gate), job)
      redis.call('ZADD', jobs('waiting', gate), it.seq, job)
      pass_gate(eager, gate)
      return true
    end
  end
  redis.call('SREM', jobs('contested'), gate)
  return true
end

for _, job in due('ended', now - args.retention, STEP) do
  local it = fields(job, 'ns', 'status')
  redis.call('ZREM', jobs('index', it.ns, it.status), job)
  redis.call('ZREM', jobs('ended'), job)
  redis.call('DEL', job)
end
for _, job in due('expiring', now, STEP) do
  expire(job)
end
for _, job in due('delayed', now, STEP) do
  redis.call('ZREM', jobs('delayed'), job)
  enter(job)
end
for _, job in ipairs(redis.call('SPOP', jobs('stirred'), STEP)) do
  local it = fields(job, 'ns', 'gate')
  if it.ns and redis.call('ZREM', jobs('ready', 'room', it.ns), job) == 1 then
    make_ready(job)
  elseif it.gate and redis.call('ZSCORE', jobs('waiting', it.gate), job) then
    enter(job)
  end
end
-- Their dispatchers are gone. The attempts go on from whatever step they had reached.
for _, job in due('claims', now, args.most) do
  claim(job)
end
for _ = 1, STEP do
  if #claimed >= args.most or not (start_bound() or start_with_room() or yield_gate()) then
    return { claimed, more and 1 or 0 }
  end
end
return { claimed, 1 }
