"""rowmark and PyIceberg on the catalog servers that `tests/servers` starts."""

import json
import os
import tempfile
import uuid
from pathlib import Path
from typing import Any

import pytest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table

from harness.gateway import Gateway
from harness.stores import RealS3, Script

Keys = dict[str, str | int | bool]


def server(name: str) -> str:
    """The address of the server REST or POSTGRES."""
    if f"ROWMARK_TEST_{name}" not in os.environ:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"needs the server {name.lower()}: run it through `python tests/servers`")
    return os.environ[f"ROWMARK_TEST_{name}"]


def connect(folder: Path, keys: Keys, storage: dict[str, str]) -> Script:
    """rowmark, starting in a catalog `lake` that has these keys."""
    lines = [f'"{key}" = {json.dumps(value)}' for key, value in keys.items()]
    config = "\n".join(['default-catalog = "lake"', "[catalogs.lake]", *lines])
    return Script(Path(tempfile.mkdtemp(dir=folder)), dict(storage), config=config)


def rows_of(table: Table, snapshot_id: int | None = None) -> list[tuple[Any, ...]]:
    found = table.scan(snapshot_id=snapshot_id).to_arrow().to_pylist()
    return sorted(tuple(row.values()) for row in found)


class RestLake:
    """A namespace of its own in the REST catalog. The table `t` in it is yet to be created."""

    def __init__(self, folder: Path, gateway: Gateway) -> None:
        self.folder, self.gateway, self.s3 = folder, gateway, RealS3()
        self.namespace = f"n{uuid.uuid4().hex}"
        self.t = f"{self.namespace}.t"
        self.pyiceberg = RestCatalog("lake", uri=server("REST"), **self.s3.properties)
        self.pyiceberg.create_namespace(self.namespace)
        self.rowmark = self.through_gateway({})
        # Another writer, which the gateway does not see.
        self.rival = connect(folder, {"type": "rest", "uri": server("REST")}, self.s3.properties)

    def through_gateway(self, keys: Keys) -> Script:
        keys = {"type": "rest", "uri": self.gateway.url} | keys
        return connect(self.folder, keys, self.s3.properties)

    def create_counters(self, version: int = 3, *more: str) -> None:
        """Fills `t` with the ids 0 to 2, each with an `n` of 0, and runs more statements."""
        modes = ", ".join(f"'write.{it}.mode' = 'merge-on-read'" for it in ("delete", "update"))
        self.rival.run(
            f"CREATE TABLE {self.t} LOCATION '{self.s3.url}/t' "
            f"TBLPROPERTIES ('format-version' = '{version}', {modes}) "
            "AS SELECT id, 0 AS n FROM range(3)",
            *more,
        )

    def table(self, name: str = "t") -> Table:
        table: Table = self.pyiceberg.load_table((self.namespace, name))
        return table

    def rows(self, name: str = "t") -> list[tuple[Any, ...]]:
        """As PyIceberg reads them."""
        return rows_of(self.table(name))
