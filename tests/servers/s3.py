"""MinIO, with one empty bucket."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from process import HOST, free_port, running

BUCKET = "rowmark"


@contextmanager
def serve(peers: Path, folder: Path, variables: Mapping[str, str]) -> Iterator[dict[str, str]]:
    port, access_key, secret_key = free_port(), secrets.token_hex(8), secrets.token_hex(16)
    # A folder on its drive is a bucket.
    (folder / "drive" / BUCKET).mkdir(parents=True)
    command = [peers / "programs/bin/minio", "server", "--quiet", "--address", f"{HOST}:{port}"]
    env = {
        "HOME": str(folder),
        "PATH": os.environ["PATH"],
        "MINIO_ROOT_USER": access_key,
        "MINIO_ROOT_PASSWORD": secret_key,
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_UPDATE": "off",
        # It then takes any disk, and does not set memory aside.
        "MINIO_CI_CD": "on",
    }
    with running(
        [*map(str, command), folder / "drive"],
        log=folder / "log",
        is_ready=lambda: _is_ready(port),
        env=env,
    ):
        yield {
            "ROWMARK_TEST_S3_ENDPOINT": f"http://{HOST}:{port}",
            "ROWMARK_TEST_S3_BUCKET": BUCKET,
            "ROWMARK_TEST_S3_ACCESS_KEY": access_key,
            "ROWMARK_TEST_S3_SECRET_KEY": secret_key,
        }


def _is_ready(port: int) -> bool:
    with closing(HTTPConnection(HOST, port, timeout=10)) as connection:
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except OSError:
            return False
