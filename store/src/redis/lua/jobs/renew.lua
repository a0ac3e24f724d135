-- Renews a dispatcher's claims. For each: 0 if it is lost, 1 if it is renewed, 2 if its job has been cancelled too.
local answers = {}
for i, claim in ipairs(args.claims) do
  local it = fields(claim[1], 'claim', 'cancel')
  answers[i] = 0
  if it.claim == claim[2] then
    redis.call('ZADD', key('jobs', 'claims'), now + args.ttl, claim[1])
    answers[i] = it.cancel and 2 or 1
  end
end
return answers
