-- One context.
local id = find_context()
return id and context_entry(id)
