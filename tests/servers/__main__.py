"""Runs a command beside servers on free loopback ports, which ROWMARK_TEST_* variables name."""

import argparse
import importlib
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]

# Modules of this folder, in the order of their start. Each has a context manager
# `serve(peers, folder, variables)`, which gets the variables so far and yields its own.
SERVERS = ["s3", "postgres", "rest", "cluster"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python tests/servers", description=__doc__)
    parser.add_argument("--only", metavar="NAME,...", help=f"some of: {', '.join(SERVERS)}")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    wanted = arguments.only.split(",") if arguments.only else SERVERS
    if not arguments.command or not set(wanted) <= set(SERVERS):
        parser.error("give a command, and only servers that exist")
    peers = Path(os.environ.get("ROWMARK_PEERS", PROJECT / ".peers")).resolve()
    if not (peers / "programs").is_dir():
        parser.error(f"the servers are missing from {peers}: run scripts/install-peers")

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    # No client may ask the machine for credentials, whatever a test forgets.
    variables = {"AWS_EC2_METADATA_DISABLED": "true"}
    with ExitStack() as stack:
        for name in (name for name in SERVERS if name in wanted):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=f"rowmark-{name}-"))
            server = importlib.import_module(name).serve(peers, Path(folder), dict(variables))
            variables |= stack.enter_context(server)
        return subprocess.call(arguments.command, env=os.environ | variables)


if __name__ == "__main__":
    sys.exit(main())
