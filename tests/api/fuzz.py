"""Runs schemathesis against a fleet of its own: fuzz.py DROVER [OPTIONS OF `schemathesis run`].

Generated requests name any host, so this runs only where loopback is the whole network. For a long run:

    bwrap --unshare-net --dev-bind / / --tmpfs /run -- \\
        target/tools/venv/bin/python tests/api/fuzz.py target/debug/drover --max-examples 200
"""

import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import requests
import schemathesis
from schemathesis.cli import schemathesis as command_line

SHORT_RUN = ["--phases", "fuzzing", "--max-examples", "3", "--seed", "11", "--no-shrink"]
# Where their modules are loaded, the kernel gives every new namespace these tunnels, which are down.
HARMLESS_DEVICES = ["lo", "tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"]
LONGEST_WAIT = {"timeoutMs": 300, "actionTimeoutMs": 300, "ms": 50, "holdMs": 50, "delayMs": 1, "duration": 0}


class Fleet:
    """Gives generated requests real things to act on, and undoes what would keep later ones from running."""

    def __init__(self, access):
        self.url, self.key = access["httpUrl"], access["apiKey"]
        self.turns, self.keys = itertools.count(), itertools.count()

    def call(self, method, path, **body):
        return requests.request(method, f"{self.url}/v1/{path}", json=body, headers={"x-api-key": self.key}).json()

    def real(self, kind):
        if kind == "sessions":
            self.call("PATCH", "sessions/fuzzed", actionTimeoutMs=300, actionPolicy=None, confirmActions=None)
            return self.call("POST", "sessions", name="fuzzed", shell=True, actionTimeoutMs=300).get("id", "fuzzed")
        if kind == "contexts":
            self.call("POST", "contexts", name="fuzzed")
            return "fuzzed"
        if kind == "jobs":
            return self.call("POST", "jobs", id="fuzzed", actions=[], session={"browser": False, "shell": True})["id"]
        return self.call("GET", "workers")["data"][0]["id"]

    def prepare(self, case):
        # Generated keys repeat, and a repeated one is refused before the command runs.
        if case.headers and case.headers.get("Idempotency-Key"):
            case.headers["Idempotency-Key"] = f"{case.headers['Idempotency-Key']}{next(self.keys)}"
        shorten_waits(case.body)
        if case.path.endswith("/files/wait") and isinstance(case.query, dict):
            case.query["timeoutMs"] = case.query.get("timeoutMs") or 0
            shorten_waits(case.query)
        if case.path.endswith(("/actions", "/exec", "/jobs")) and isinstance(case.body, dict):
            case.body["timeoutMs"] = case.body.get("timeoutMs") or 2000
        # One in four keeps its generated id. A real session's log would stream for ever.
        if "{id}" in case.path and next(self.turns) % 4 and not case.path.endswith("/stream"):
            case.path_parameters = {"id": self.real(case.path.split("/")[2])}

    def tidy(self, case, response):
        if response.status_code != 200 or case.method.upper() != "POST":
            return
        if case.path.endswith("/drain"):
            self.call("POST", f"workers/{response.json()['id']}/undrain")
        elif case.path.endswith(("/sessions", "/fork")):
            self.call("POST", f"sessions/{response.json()['id']}/release")


def shorten_waits(value):
    """A day's wait is a valid request. Numbers past any limit stay, to be refused."""
    if isinstance(value, list):
        for item in value:
            shorten_waits(item)
    elif isinstance(value, dict):
        for name, field in value.items():
            if name in LONGEST_WAIT and type(field) in (int, float) and LONGEST_WAIT[name] < field < 2**35:
                value[name] = LONGEST_WAIT[name]
            shorten_waits(field)


@contextlib.contextmanager
def running_fleet(drover, home):
    log = home / "log"
    flags = ["--json", "--dir", home / "dev", "--listen", "127.0.0.1:0", "--warm", "0", "--capacity", "8"]
    with log.open("w") as stderr:
        words = ["setpriv", "--pdeathsig", "KILL", drover, "dev", *flags]
        dev = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=stderr, env={**os.environ, "XDG_STATE_HOME": home})
    try:
        yield Fleet(json.loads(dev.stdout.readline() or sys.exit(log.read_text())))
    finally:
        dev.terminate()
        dev.wait()
    if "panicked" in log.read_text():
        sys.exit(log.read_text())


def main(drover, *options):
    if [name for _, name in socket.if_nameindex() if name not in HARMLESS_DEVICES]:
        sys.exit("this network namespace has more than loopback: see the top of this file")
    drover, config = Path(drover).resolve(), Path(__file__).resolve().with_name("schemathesis.toml")
    with tempfile.TemporaryDirectory(prefix="drover-fuzz-") as home, running_fleet(drover, Path(home)) as fleet:
        os.chdir(home)
        os.environ["no_proxy"] = "*"
        schemathesis.hook("before_call")(lambda context, case, kwargs: fleet.prepare(case))
        schemathesis.hook("after_call")(lambda context, case, response: fleet.tidy(case, response))
        run = ["run", f"{fleet.url}/v1/openapi.json", "--header", f"x-api-key: {fleet.key}", *(options or SHORT_RUN)]
        try:
            command_line(["--config-file", str(config), *run])
        except SystemExit as end:
            status = end.code
    sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
