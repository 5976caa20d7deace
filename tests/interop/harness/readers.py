"""DuckDB and PyIceberg, set up to touch nothing but local files."""

from importlib.resources import files
from pathlib import Path

import duckdb
from pyiceberg.catalog.sql import SqlCatalog


def open_duckdb() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    for extension in _duckdb_extensions():
        connection.load_extension(extension)
    connection.execute("SET TimeZone = 'UTC'")
    # With this cache, it may take one vector of a Puffin file for another.
    connection.execute("SET enable_external_file_cache = false")
    return connection


def install_duckdb_extensions(home: Path) -> None:
    """So that a DuckDB with this home folder downloads none."""
    with duckdb.connect(config={"extension_directory": f"{home}/.duckdb/extensions"}) as connection:
        for extension in _duckdb_extensions():
            connection.install_extension(extension)


def _duckdb_extensions() -> list[str]:
    within = f"extensions/v{duckdb.__version__}"
    return [
        str(files(f"duckdb_extension_{name}") / within / f"{name}.duckdb_extension")
        for name in ("avro", "delta", "iceberg")
    ]


def open_pyiceberg(warehouse: Path) -> SqlCatalog:
    return SqlCatalog("local", uri=f"sqlite:///{warehouse}/catalog.db", warehouse=str(warehouse))
