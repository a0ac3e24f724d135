-- Files one job, and gives it.
return once(function()
  return file(args, ARGV[2], ARGV[3])
end)
