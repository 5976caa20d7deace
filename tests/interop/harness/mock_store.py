"""An object store in memory, on loopback, that fails as a test tells it to.

It speaks as much of S3, of the XML API of GCS and of Azure Blob Storage as rowmark uses, and checks
no signature. Azure's requests are those for the container `CONTAINER`.
"""

import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from email.utils import formatdate
from html import escape, unescape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

BUCKET, CONTAINER = "bucket", "container"
# Small, so that listings have several pages.
PAGE = 7


@dataclass
class Request:
    method: str
    bucket: str
    key: str
    query: dict[str, str]
    headers: Message
    body: bytes

    @property
    def is_commit(self) -> bool:
        return self.method == "PUT" and bool(re.search(r"_delta_log/\d+\.json$", self.key))

    @property
    def credential(self) -> str:
        bearer = self.headers.get("Authorization", "").removeprefix("Bearer ")
        return self.query.get("sig") or self.headers.get("x-amz-security-token") or bearer


@dataclass
class Reply:
    """With the status 0, the connection is closed instead."""

    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: int, code: str, message: str = "") -> Reply:
    body = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    return Reply(status, body.encode())


class MockStore:
    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint
        self.objects: dict[str, bytes] = {}
        # The parts of each unfinished upload, by its key.
        self.uploads: dict[str, dict[str, bytes]] = {}
        self.requests: list[Request] = []
        self.honours_conditions = True
        self.tokens_issued = 0
        # What answers a request. A test puts its faults around `serve`.
        self.answer: Callable[[Request], Reply] = self.serve
        self._lock = threading.Lock()
        self._written: dict[str, float] = {}

    def copy_to(self, folder: Path) -> None:
        for key, content in self.objects.items():
            (folder / key).parent.mkdir(parents=True, exist_ok=True)
            (folder / key).write_bytes(content)

    def serve(self, request: Request) -> Reply:
        with self._lock:
            if request.key == "oauth2/v2.0/token":
                self.tokens_issued += 1
                token = {"access_token": f"token-{self.tokens_issued}", "expires_in": 3600}
                return Reply(200, json.dumps(token).encode())
            if request.bucket not in (BUCKET, CONTAINER):
                return refusal(404, "NoSuchBucket")
            if not request.key:
                return self._list(request) if request.method == "GET" else self._bulk(request)
            if {"uploads", "uploadId", "comp"} & request.query.keys():
                return self._upload(request)
            if request.method == "PUT":
                return self._put(request, request.body)
            if request.key not in self.objects:
                return refusal(404, "NoSuchKey")
            if request.method == "DELETE":
                del self.objects[request.key]
                return Reply(204)
            return self._get(request)

    def _get(self, request: Request) -> Reply:
        content = self.objects[request.key]
        headers = {"Last-Modified": formatdate(self._time(request.key), usegmt=True)}
        if "Range" not in request.headers:
            return Reply(200, content, headers)
        first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
        if first >= len(content):
            return refusal(416, "InvalidRange")
        headers["Content-Range"] = f"bytes {first}-{min(last, len(content) - 1)}/{len(content)}"
        return Reply(206, content[first : last + 1], headers)

    def _put(self, request: Request, content: bytes) -> Reply:
        headers = request.headers
        must_be_new = (
            headers["If-None-Match"] == "*" or headers["x-goog-if-generation-match"] == "0"
        )
        if must_be_new and self.honours_conditions and request.key in self.objects:
            if request.bucket == CONTAINER:
                return refusal(409, "BlobAlreadyExists")
            return refusal(412, "PreconditionFailed")
        self.objects[request.key], self._written[request.key] = content, time.time()
        return Reply(200, b'<Result><ETag>"tag"</ETag></Result>')

    def _upload(self, request: Request) -> Reply:
        key, query = request.key, request.query
        if "uploads" in query:
            self.uploads[key] = {}
            return Reply(200, b"<Result><UploadId>upload</UploadId></Result>")
        if "uploadId" in query and key not in self.uploads:
            return refusal(404, "NoSuchUpload")
        if part := query.get("partNumber") or query.get("blockid"):
            self.uploads.setdefault(key, {})[part] = request.body
            return Reply(200)
        parts = self.uploads.pop(key)
        if request.method == "DELETE":
            return Reply(204)
        order = re.findall(r"<(?:PartNumber|Uncommitted)>([^<]+)", request.body.decode())
        return self._put(request, b"".join(parts[part] for part in order))

    def _bulk(self, request: Request) -> Reply:
        text = request.body.decode()
        if request.bucket == BUCKET:
            keys = re.findall(r"<Key>([^<]+)", text)
            for key in keys:
                self.objects.pop(unescape(key), None)
            deleted = "".join(f"<Deleted><Key>{key}</Key></Deleted>" for key in keys)
            return Reply(200, f"<DeleteResult>{deleted}</DeleteResult>".encode())
        body = ""
        for number, key in enumerate(re.findall(rf"DELETE /{CONTAINER}/([^? ]+)", text)):
            status = "404 Gone" if self.objects.pop(unquote(key), None) is None else "202 Accepted"
            body += f"--b\r\nContent-ID: {number}\r\n\r\nHTTP/1.1 {status}\r\n\r\n"
        kind = {"Content-Type": "multipart/mixed; boundary=b"}
        return Reply(202, f"{body}--b--\r\n".encode(), kind)

    def _list(self, request: Request) -> Reply:
        query, prefix = request.query, request.query.get("prefix", "")
        after = query.get("continuation-token") or query.get("marker") or query.get("start-after")
        keys = [
            key
            for key in sorted(self.objects)
            if key.startswith(prefix)
            and key > (after or "")
            and key >= query.get("startFrom", "")
            and not ("delimiter" in query and "/" in key.removeprefix(prefix))
        ]
        token = escape(keys[PAGE - 1]) if len(keys) > PAGE else None
        if request.bucket == CONTAINER:
            blobs = "".join(
                f"<Blob><Name>{escape(key)}</Name><Properties>"
                f"<Last-Modified>{formatdate(self._time(key), usegmt=True)}</Last-Modified>"
                f"<Content-Length>{len(self.objects[key])}</Content-Length>"
                "<Content-Type>application/octet-stream</Content-Type></Properties></Blob>"
                for key in keys[:PAGE]
            )
            page = f"<Blobs>{blobs}</Blobs><NextMarker>{token or ''}</NextMarker>"
        else:
            page = "".join(
                f"<Contents><Key>{escape(key)}</Key><Size>{len(self.objects[key])}</Size>"
                f"<LastModified>{time.strftime('%FT%TZ', time.gmtime(self._time(key)))}"
                "</LastModified></Contents>"
                for key in keys[:PAGE]
            )
            page += f"<NextContinuationToken>{token}</NextContinuationToken>" if token else ""
        return Reply(200, f"<Result>{page}</Result>".encode())

    def _time(self, key: str) -> float:
        """What a test put there itself is old."""
        return self._written.get(key, 1e9)


@contextmanager
def mock_store() -> Iterator[MockStore]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def exchange(self) -> None:
            url = urlsplit(self.path)
            bucket, _, key = unquote(url.path).removeprefix("/").partition("/")
            query = dict(parse_qsl(url.query, keep_blank_values=True))
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = Request(self.command, bucket, key, query, self.headers, body)
            store.requests.append(request)
            reply = store.answer(request)
            if not reply.status:
                self.close_connection = True
                return
            self.send_response_only(reply.status)
            usual = {"Content-Length": str(len(reply.body)), "ETag": '"tag"'}
            for name, value in (usual | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(reply.body)

        do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = exchange  # noqa: N815 - its own names

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        store = MockStore(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield store
        finally:
            server.shutdown()
