-- Withdraws the offer of a move. If it was taken, the lease comes back only while the taker has committed nothing,
-- and has either said that it gave up (args.refused) or let the lease run out.
local session = fields(key('session', args.id), 'token', 'holder', 'from')
if session.holder and session.token == args.token
  or session.from == args.token and (args.refused or takeable(args.id)) then
  hold(args.id, args.token)
  return 'mine'
end
return session.from == args.token and 'pending' or 'gone'
