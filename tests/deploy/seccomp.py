"""seccomp.py PROFILE COMMAND…: runs a command under a container's deny-list profile, by the library that runc uses."""

import ctypes
import json
import os
import sys

ALLOW, ERRNO = 0x7FFF0000, 0x00050000

with open(sys.argv[1]) as file:
    profile = json.load(file)
assert profile["defaultAction"] == "SCMP_ACT_ALLOW"

library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(library.seccomp_init(ALLOW))
for rule in profile["syscalls"]:
    assert rule["action"] == "SCMP_ACT_ERRNO"
    for name in rule["names"]:
        number = library.seccomp_syscall_resolve_name(name.encode())
        assert number != -1, f"{name} is no system call"
        assert library.seccomp_rule_add(context, ERRNO | rule["errnoRet"], number, 0) == 0, name
# This also sets no_new_privs.
assert library.seccomp_load(context) == 0
os.execvp(sys.argv[2], sys.argv[2:])
