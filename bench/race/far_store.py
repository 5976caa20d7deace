"""An S3 server on loopback that seems far away: a relay holds each request back, and notes it."""

import asyncio
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from pyarrow.fs import FileSelector, S3FileSystem

import s3
from process import HOST

DELAY_SECONDS = 0.02
REGION = "us-east-1"
# No client pipelines its requests, so each begins a piece that the relay receives.
REQUEST_LINE = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) /\S* HTTP/1\.1\r\n")


class FarStore:
    def __init__(self, server: dict[str, str]) -> None:
        endpoint, self.bucket, access_key, secret_key = (
            server[f"ROWMARK_TEST_S3_{it}"]
            for it in ("ENDPOINT", "BUCKET", "ACCESS_KEY", "SECRET_KEY")
        )
        self.port = urlsplit(endpoint).port
        self.request_times: list[float] = []
        # The race's own housekeeping goes past the relay.
        self.files = S3FileSystem(
            access_key=access_key, secret_key=secret_key, region=REGION, endpoint_override=endpoint
        )
        loop = asyncio.new_event_loop()
        relay = loop.run_until_complete(asyncio.start_server(self.relay, HOST, 0))
        threading.Thread(target=loop.run_forever, daemon=True).start()
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{relay.sockets[0].getsockname()[1]}",
            "AWS_ACCESS_KEY_ID": access_key,
            "AWS_SECRET_ACCESS_KEY": secret_key,
            "AWS_REGION": REGION,
            "AWS_ALLOW_HTTP": "true",
        }

    async def relay(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        async def forward(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
            with suppress(ConnectionError):
                while piece := await source.read(1 << 20):
                    if source is requests and REQUEST_LINE.match(piece):
                        self.request_times.append(time.perf_counter())
                        await asyncio.sleep(DELAY_SECONDS)
                    target.write(piece)
                    await target.drain()
            target.close()

        answers, server = await asyncio.open_connection(HOST, self.port)
        await asyncio.gather(forward(requests, server), forward(answers, client))

    def count_requests(self, started: float, seconds: float) -> int:
        """On Linux, all processes share the clock of `perf_counter`."""
        return sum(started <= it <= started + seconds for it in self.request_times)


class FarFolder:
    """One engine's part of the bucket."""

    def __init__(self, store: FarStore, name: str) -> None:
        self.store, self.path = store, f"{store.bucket}/{name}"
        self.url = f"s3://{self.path}"
        # The data files have no content here: no engine changes one.
        self.kept: dict[str, bytes | None] = {}

    def keep(self) -> None:
        self.kept = {it: None if it.endswith(".parquet") else self.read(it) for it in self.sizes()}

    def put_back(self) -> None:
        for path in self.sizes().keys() - self.kept.keys():
            self.store.files.delete_file(path)
        for path, content in self.kept.items():
            if content is not None:
                with self.store.files.open_output_stream(path, compression=None) as file:
                    file.write(content)

    def empty(self) -> None:
        self.kept = {}
        self.put_back()

    def added_bytes(self) -> int:
        return sum(size for path, size in self.sizes().items() if path not in self.kept)

    def sizes(self) -> dict[str, int]:
        everything = FileSelector(self.path, allow_not_found=True, recursive=True)
        return {it.path: it.size for it in self.store.files.get_file_info(everything) if it.is_file}

    def read(self, path: str) -> bytes:
        with self.store.files.open_input_file(path) as file:
            return bytes(file.read())


@contextmanager
def serve(scratch: Path) -> Iterator[FarStore]:
    peers = Path(os.environ["ROWMARK_PEERS"])
    with TemporaryDirectory(dir=scratch) as folder, s3.serve(peers, Path(folder), {}) as server:
        yield FarStore(server)
