"""A rowmark server on loopback, and clients of it."""

import http.client
import json
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from harness.rowmark import PATIENCE_SECONDS, binary

ROLES = "read", "write", "admin"
TOKENS = "\n".join(
    f'tokens.may-{role} = {{ token = "t-{role}", role = "{role}" }}' for role in ROLES
)


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    headers: Mapping[str, str]

    def json(self) -> Any:
        return json.loads(self.body)

    def error(self) -> dict[str, Any]:
        error: dict[str, Any] = self.json()["error"]
        return error


@dataclass(frozen=True)
class Server:
    process: "subprocess.Popen[str]"
    folder: Path
    address: str
    token: str | None

    def with_role(self, role: str) -> "Server":
        return replace(self, token=f"t-{role}")

    def request(self, method: str, path: str, body: Any = None, **headers: str) -> Reply:
        """A path without a slash at its start is the API's."""
        if self.token:
            headers = {"Authorization": f"Bearer {self.token}", **headers}
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(
            http.client.HTTPConnection(self.address, timeout=PATIENCE_SECONDS)
        ) as connection:
            connection.request(
                method, path if path[0] == "/" else f"/api/v1/{path}", content, headers
            )
            response = connection.getresponse()
            return Reply(
                response.status, response.read(), {k.lower(): v for k, v in response.getheaders()}
            )

    def post(self, sql: str, **fields: Any) -> Reply:
        return self.request("POST", "sql", {"sql": sql, **fields})

    def rows(self, sql: str, **fields: Any) -> list[list[Any]]:
        """Of the last statement. All have to succeed."""
        reply = self.post(sql, **fields)
        assert reply.status == 200, reply.body
        rows: list[list[Any]] = reply.json()["results"][-1]["rows"]
        return rows

    def records(
        self, table: str, route: str, method: str = "GET", body: Any = None
    ) -> list[dict[str, Any]]:
        reply = self.request(method, f"tables/{quote(table, safe='')}{route}", body)
        assert reply.status == 200, reply.body
        rows: list[dict[str, Any]] = reply.json()["rows"]
        return rows

    def log(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]


@contextmanager
def serve(folder: Path, settings: str = "", *flags: str, tokens: str = TOKENS) -> Iterator[Server]:
    """Its warehouse is `warehouse` in the folder, and its configuration file lies within that."""
    config = folder / "warehouse" / "rowmark.toml"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(f"[server]\n{tokens}\n{settings}")
    command = [str(binary()), "--config", str(config), "serve", "--listen", "127.0.0.1:0", *flags]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process,
    ):
        try:
            assert process.stdout is not None
            greeting = process.stdout.readline()
            assert greeting, (folder / "log").read_text()
            yield Server(process, folder, greeting.strip().rpartition("/")[2], "t-admin")
        finally:
            process.kill()
