std = "lua51"
max_code_line_length = 120
max_comment_line_length = false
read_globals = { "ARGV", "KEYS", "cjson", "redis" }

-- These are joined in front of other scripts, which use their top-level locals.
for _, name in ipairs({ "prelude", "news", "context/prelude", "jobs/queue", "jobs/filing", "hooks/schedule" }) do
  local path = "store/src/redis/lua/" .. name .. ".lua"
  for line in io.lines(path) do
    read_globals[#read_globals + 1] = line:match("^local function ([%w_]+)") or line:match("^local ([%w_]+)")
  end
  files[path] = { ignore = { "211" } } -- an unused local
end
