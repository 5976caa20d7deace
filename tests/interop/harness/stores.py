"""rowmark on an object store, and the real S3 server that `tests/servers` starts."""

import json
import os
import subprocess
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from pyarrow.fs import FileSelector, FileType, S3FileSystem

from harness.rowmark import PATIENCE_SECONDS, RowmarkError, binary

REGION = "us-east-1"


@dataclass
class Script:
    """Runs rowmark with these storage options and variables, and none of this machine's."""

    folder: Path
    options: dict[str, str]
    variables: dict[str, str] = field(default_factory=dict)
    # The rest of the configuration file.
    config: str = ""

    def run(self, *statements: str) -> list[list[dict[str, Any]]]:
        """Runs the statements in one new process, and returns the rows of each."""
        config = self.folder / "rowmark.toml"
        lines = [f'"{key}" = {json.dumps(value)}' for key, value in self.options.items()]
        config.write_text("\n".join([self.config, "[storage]", *lines]))
        env = {"HOME": str(self.folder), "PATH": os.environ["PATH"]}
        flags = ["--warehouse", str(self.folder), "--config", str(config), "--output", "json"]
        done = subprocess.run(
            [binary(), *flags, "sql", ";\n".join(statements)],
            env=env | {"AWS_EC2_METADATA_DISABLED": "true"} | self.variables,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
        )
        if done.returncode not in (0, 1, 2) or "panicked" in done.stderr:
            raise RuntimeError(f"rowmark crashed with status {done.returncode}\n{done.stderr}")
        if done.returncode:
            raise RowmarkError(done.stderr)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def rows(self, *statements: str) -> list[tuple[Any, ...]]:
        """Those of the last statement."""
        return [tuple(row.values()) for row in self.run(*statements)[-1]]


class RealS3:
    """A folder of its own on the server."""

    def __init__(self) -> None:
        if "ROWMARK_TEST_S3_ENDPOINT" not in os.environ:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up("needs an S3 server: run it through `python tests/servers`")
        endpoint, bucket, access_key, secret_key = (
            os.environ[f"ROWMARK_TEST_S3_{name}"]
            for name in ("ENDPOINT", "BUCKET", "ACCESS_KEY", "SECRET_KEY")
        )
        self.path = f"{bucket}/{uuid.uuid4().hex}"
        self.url = f"s3://{self.path}"
        self.files = S3FileSystem(
            endpoint_override=endpoint, access_key=access_key, secret_key=secret_key, region=REGION
        )
        # As Iceberg names them.
        self.properties = {
            "s3.endpoint": endpoint,
            "s3.region": REGION,
            "s3.access-key-id": access_key,
            "s3.secret-access-key": secret_key,
        }
        # As the AWS tools and delta-rs name them.
        self.variables = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": access_key,
            "AWS_SECRET_ACCESS_KEY": secret_key,
            "AWS_ALLOW_HTTP": "true",
        }

    def put(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            with self.files.open_output_stream(f"{self.path}/{name}", compression=None) as output:
                output.write(content)

    def sizes(self) -> dict[str, int]:
        """Of all files, by their paths in the folder."""
        found = self.files.get_file_info(
            FileSelector(self.path, recursive=True, allow_not_found=True)
        )
        return {
            file.path.removeprefix(f"{self.path}/"): file.size
            for file in found
            if file.type == FileType.File
        }
