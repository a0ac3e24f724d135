# shellcheck shell=bash
# Runs before each command. Standard input is a file that holds the command, ended by a zero byte. The folder and the
# exported variables with which the command ends are appended to it.

IFS= builtin read -r -d '' __drover_command
exec 253>&0 </dev/null

__drover_keep() {
  builtin local __drover_status=$?
  builtin local -
  builtin set +eux
  if [[ ! $__drover_kept ]]; then
    { builtin printf '%s\0' "${PWD:-$(builtin pwd)}" && /usr/bin/env -0 && builtin printf '\0'; } >&253
  fi
  __drover_kept=1
  builtin return "$__drover_status"
}

# A command may set a trap of its own, so this also runs after one that does not exit.
builtin trap '{ __drover_keep; } 2>/dev/null' EXIT
