-- Stands before every script for contexts, after the common prelude.
-- A context's hash has a `record` from its first commit until it is deleted. Its `token` is the last one issued, and
-- only that may commit. Its `version` is the token of the last commit.

-- How long a session may take from opening a context to having a record of its own.
local STARTING_MS = 10 * 60 * 1000

-- The id of the namespace's context that args.id or args.name names.
local function find_context()
  local id = args.id or redis.call('HGET', key('context-names', args.ns), args.name)
  local hash = id and key('context', id)
  return id and redis.call('HGET', hash, 'ns') == args.ns and redis.call('HEXISTS', hash, 'record') == 1 and id
end

local function drop_user(id, session)
  redis.call('ZREM', key('context-users', id), session)
  redis.call('HDEL', key('context', id), 'wrote:' .. session)
end

-- The newest running or paused session that writes back. Those that have ended are forgotten on the way.
local function context_user(id)
  local users = redis.call('ZRANGE', key('context-users', id), 0, 63, 'REV', 'WITHSCORES')
  for i = 1, #users, 2 do
    local status = redis.call('HGET', key('session', users[i]), 'status')
    if status == 'RUNNING' or status == 'PAUSED' then
      return users[i]
    elseif status or now - users[i + 1] > STARTING_MS then
      drop_user(id, users[i])
    end
  end
  return ''
end

local function context_entry(id)
  local context = fields(key('context', id), 'record', 'expiresAt')
  return { id, context.record, context.expiresAt, context_user(id) }
end

local function schedule_context(id)
  local times = fields(key('context', id), 'expiresAt', 'sweepAt')
  redis.call('ZADD', key('contexts-due'), math.min(times.expiresAt or math.huge, times.sweepAt or math.huge), id)
end

-- Notes a use, which starts the retention time afresh.
local function use_context(id)
  redis.call('HSET', key('context', id), 'expiresAt', now + args.retention)
  if args.user then
    redis.call('ZADD', key('context-users', id), 'NX', now, args.user)
  end
  schedule_context(id)
end

-- Issues a token, which shuts out every earlier writer.
local function fence_context(id)
  local last = math.max(redis.call('HGET', key('context', id), 'token') or 0, args.floor or 0)
  local token = string.format('%.0f', math.max(last + 1, now_us))
  redis.call('HSET', key('context', id), 'token', token)
  return token
end

local function unname_context(id)
  local context = fields(key('context', id), 'ns', 'name')
  if context.name then
    redis.call('HDEL', key('context-names', context.ns), context.name)
    redis.call('HDEL', key('context', id), 'name')
  end
end

-- Leaves only the proof that the context was deleted, which lets its objects go.
local function remove_context(id)
  local hash = key('context', id)
  local context = fields(hash, 'ns', 'token')
  unname_context(id)
  redis.call('ZREM', key('contexts', context.ns), id)
  redis.call('DEL', hash, key('context-users', id))
  redis.call('HSET', hash, 'ns', context.ns, 'token', context.token, 'deleted', 1, 'sweepAt', now)
  fence_context(id)
  schedule_context(id)
end
