"""DuckDB and PyIceberg, set up to touch nothing but local files."""

from importlib.resources import files
from pathlib import Path

import duckdb
from pyiceberg.catalog.sql import SqlCatalog


def open_duckdb() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    for name in ("avro", "delta", "iceberg"):
        folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        connection.load_extension(str(folder / f"{name}.duckdb_extension"))
    connection.execute("SET TimeZone = 'UTC'")
    # With this cache, it may take one vector of a Puffin file for another.
    connection.execute("SET enable_external_file_cache = false")
    return connection


def open_pyiceberg(warehouse: Path) -> SqlCatalog:
    return SqlCatalog("local", uri=f"sqlite:///{warehouse}/catalog.db", warehouse=str(warehouse))
