"""An HTTP proxy on loopback, through which a test makes a real server fail or ask for more."""

import hashlib
import hmac
import json
import re
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, quote, urlsplit

FRAMING = ("connection", "content-length", "transfer-encoding")


@dataclass
class Request:
    method: str
    # With the query.
    target: str
    # Their names are in lower case.
    headers: dict[str, str]
    body: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def is_commit(self) -> bool:
        return self.method == "POST" and bool(re.search("/namespaces/.*/tables/", self.path))

    @property
    def access_key(self) -> str:
        found = re.search(r"Credential=([^/]+)/", self.headers.get("authorization", ""))
        return found[1] if found else ""


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    def json(self) -> Any:
        return json.loads(self.body)


def answer(content: Any, status: int = 200) -> Response:
    return Response(status, json.dumps(content).encode(), {"content-type": "application/json"})


def refusal(status: int, message: str = "the test says no") -> Response:
    return answer({"error": {"message": message, "type": "Exception", "code": status}}, status)


# None drops the connection.
Handler = Callable[[Request], Response | None]


class Gateway:
    """Gives each request to `handle`, which at first only forwards it."""

    def __init__(self, upstream: str) -> None:
        self.handle: Handler = self.forward
        self.requests: list[Request] = []
        self._upstream = urlsplit(upstream).netloc
        self._failures: list[Exception] = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._relay())
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        # To the client it was only a dropped connection.
        if self._failures:
            raise self._failures[0]

    def forward(self, request: Request) -> Response:
        with closing(HTTPConnection(self._upstream, timeout=300)) as connection:
            connection.request(request.method, request.target, request.body, request.headers)
            response = connection.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            return Response(response.status, response.read(), headers)

    def on_commits(self, *handlers: Handler) -> None:
        """Gives the next commits to these, one each, and forwards everything else."""
        waiting = list(handlers)
        self.requests.clear()

        def handle(request: Request) -> Response | None:
            return (waiting.pop(0) if request.is_commit and waiting else self.forward)(request)

        self.handle = handle

    def commits(self) -> list[Request]:
        return [request for request in self.requests if request.is_commit]

    def _relay(self) -> type[BaseHTTPRequestHandler]:
        gateway = self

        class Relay(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def relay(self) -> None:
                headers = {name.lower(): value for name, value in self.headers.items()}
                body = self.rfile.read(int(headers.get("content-length", 0)))
                request = Request(self.command, self.path, headers, body)
                gateway.requests.append(request)
                try:
                    response = gateway.handle(request)
                except Exception as failure:
                    gateway._failures.append(failure)
                    response = None
                if response is None:
                    self.close_connection = True
                    return
                self.send_response_only(response.status)
                length = response.headers.get("content-length") if self.command == "HEAD" else None
                self.send_header("content-length", length or str(len(response.body)))
                for name, value in response.headers.items():
                    if name not in FRAMING:
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response.body)

            def handle(self) -> None:
                with suppress(ConnectionError):
                    super().handle()

            do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = relay  # noqa: N815

        return Relay


def signed(request: Request, access_key: str, secret_key: str) -> str:
    """The request's Authorization header by Signature Version 4, if these keys had signed it."""
    found = re.search(r"/(\S+),\s*SignedHeaders=(\S+),", request.headers["authorization"])
    assert found
    scope, names = found.groups()
    # Every service but S3 escapes the path a second time.
    path = request.path if "/s3/" in scope else quote(request.path)
    pairs = sorted((quote(key, safe=""), quote(it, safe="")) for key, it in request.query.items())
    canonical = [request.method, path, "&".join(f"{key}={value}" for key, value in pairs)]
    canonical += [f"{name}:{request.headers[name]}" for name in names.split(";")]
    canonical += ["", names, hashlib.sha256(request.body).hexdigest()]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()

    key = f"AWS4{secret_key}".encode()
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope, digest])
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    credential = f"Credential={access_key}/{scope}"
    return f"AWS4-HMAC-SHA256 {credential}, SignedHeaders={names}, Signature={key.hex()}"
