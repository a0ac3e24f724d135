-- Adds a notice (ARGV[2]) that belongs to no commit. If this runs twice, its event is published twice.
redis.call('XADD', key('outbox'), '*', 'notice', ARGV[2])
