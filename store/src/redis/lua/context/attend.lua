-- Notes a use of a context. The session args.user writes back to it from now on, and args.leaver no longer does.
local id = find_context()
if id then
  use_context(id)
  if args.leaver then
    drop_user(id, args.leaver)
  end
end
