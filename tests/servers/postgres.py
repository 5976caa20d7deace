"""PostgreSQL, with one empty database and a user who needs a password."""

import os
import pwd
import secrets
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from process import HOST, free_port, running

USER = "rowmark"

# Nothing here outlives the tests, so nothing needs to reach the disk.
SETTINGS = ["fsync=off", "unix_socket_directories=", "shared_buffers=16MB", "jit=off"]


@contextmanager
def serve(peers: Path, folder: Path, variables: Mapping[str, str]) -> Iterator[dict[str, str]]:
    port, password, data = free_port(), secrets.token_hex(16), folder / "data"
    (folder / "password").write_text(password)
    programs, account = (peers / "postgres").resolve(), None
    # PostgreSQL refuses to run as root.
    if os.geteuid() == 0:
        account = pwd.getpwnam("nobody")
        for path in (folder, folder / "password"):
            os.chown(path, account.pw_uid, account.pw_gid)
    env = {"PATH": os.environ["PATH"], "LC_ALL": "C"}

    creation = [f"{programs}/bin/initdb", "--no-sync", "--no-locale", "--encoding=UTF8"]
    creation += [f"--username={USER}", f"--pwfile={folder}/password", "--auth=scram-sha-256"]
    subprocess.run(
        [*creation, str(data)],
        check=True,
        stdout=subprocess.DEVNULL,
        cwd=folder,
        env=env,
        user=account.pw_uid if account else None,
    )
    command = [f"{programs}/bin/postgres", "-D", str(data), "-h", HOST, "-p", str(port)]
    command += [f"--{setting}" for setting in SETTINGS]
    probe = [f"{programs}/bin/pg_isready", "--quiet", "--host", HOST, "--port", str(port)]
    with running(
        command,
        log=folder / "log",
        is_ready=lambda: subprocess.call(probe) == 0,
        env=env,
        user=account.pw_uid if account else None,
    ):
        yield {"ROWMARK_TEST_POSTGRES": f"postgresql://{USER}:{password}@{HOST}:{port}/postgres"}
