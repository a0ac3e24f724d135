std = "lua51"
max_line_length = 120
read_globals = { "ARGV", "KEYS", "cjson", "redis" }
-- Scripts are joined with shared preludes before Redis loads them, so one file may define what another uses.
allow_defined_top = true
