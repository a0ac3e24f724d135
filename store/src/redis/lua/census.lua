-- What the fleet holds, from counts that other scripts keep. The cost does not grow with sessions or jobs.
local oldest = redis.call('ZRANGE', key('jobs', 'queued'), 0, 0, 'WITHSCORES')[2]
local event = redis.call('XRANGE', key('outbox'), '-', '+', 'COUNT', 1)[1]
local census = {
  jobsQueued = redis.call('ZCARD', key('jobs', 'queued')),
  jobsOldestMs = oldest and math.max(0, now - oldest),
  jobsRunning = redis.call('ZCARD', key('jobs', 'claims')),
  eventsPending = redis.call('XLEN', key('outbox')),
  eventsOldestMs = event and math.max(0, now - event[1]:match('^%d+')),
  leasesExpired = redis.call('ZCOUNT', key('leases'), '-inf', now),
}
local counts = redis.call('HGETALL', key('counts'))
for name, value in pairs(census) do
  counts[#counts + 1] = name
  counts[#counts + 1] = string.format('%.0f', value)
end
return counts
