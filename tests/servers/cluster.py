"""A scheduler and executors of rowmark's own."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from process import HOST, free_port, is_listening, running

PROJECT = Path(__file__).resolve().parents[2]


@dataclass
class Cluster:
    binary: Path
    folder: Path
    port: int
    scheduler: subprocess.Popen[bytes]
    stack: ExitStack
    executors: list[subprocess.Popen[bytes]] = field(default_factory=list)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def status(self) -> dict[str, Any]:
        with closing(HTTPConnection(HOST, self.port, timeout=30)) as connection:
            connection.request("GET", "/rowmark/status")
            status: dict[str, Any] = json.load(connection.getresponse())
            return status

    def add_executor(self, variables: Mapping[str, str], launcher: Sequence[str] = ()) -> None:
        """It has one core, and these variables in place of this machine's."""
        log, before = self.log(len(self.executors)), self.status()["executors"]
        command = [*launcher, str(self.binary), "cluster", "executor", "--scheduler", self.url]
        env = {"PATH": os.environ["PATH"], "TMPDIR": str(self.folder), **variables}
        executor = running(
            [*command, "--cores", "1"],
            log=log,
            is_ready=lambda: self.status()["executors"] > before,
            env=env,
        )
        self.executors.append(self.stack.enter_context(executor))

    def log(self, executor: int) -> Path:
        return self.folder / f"executor-{executor}.log"

    def tasks(self) -> list[int]:
        """How many each executor has started."""
        logs = (self.log(index) for index in range(len(self.executors)))
        return [log.read_text().count("running a task") for log in logs]


@contextmanager
def start(binary: Path, folder: Path) -> Iterator[Cluster]:
    """It has no executor yet."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        port = free_port()
        scheduler = running(
            [binary, "cluster", "scheduler", "--listen", f"{HOST}:{port}"],
            log=folder / "scheduler.log",
            is_ready=lambda: is_listening(port),
        )
        yield Cluster(binary, folder, port, stack.enter_context(scheduler), stack)


def s3_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """What an executor needs for the S3 server of the tests."""
    return {
        "AWS_ENDPOINT_URL": variables["ROWMARK_TEST_S3_ENDPOINT"],
        "AWS_ACCESS_KEY_ID": variables["ROWMARK_TEST_S3_ACCESS_KEY"],
        "AWS_SECRET_ACCESS_KEY": variables["ROWMARK_TEST_S3_SECRET_KEY"],
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
    }


@contextmanager
def serve(peers: Path, folder: Path, variables: Mapping[str, str]) -> Iterator[dict[str, str]]:
    target = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target"))
    with start(Path(os.environ.get("ROWMARK", target / "debug/rowmark")), folder) as cluster:
        for _ in range(2):
            cluster.add_executor(s3_variables(variables))
        yield {"ROWMARK_TEST_CLUSTER": cluster.url, "ROWMARK_TEST_CLUSTER_LOGS": str(folder)}
