-- Files jobs in their order, each with two of ARGV, and gives a word for each.
local words = {}
for i, new in ipairs(args.jobs) do
  words[i] = file(new, ARGV[2 * i], ARGV[2 * i + 1])
end
return words
