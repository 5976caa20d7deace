"""Fixtures. All tests share one warehouse and one Spark, which is slow to start."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from duckdb import DuckDBPyConnection
from pyiceberg.catalog.sql import SqlCatalog

from harness.lake import MODES, Lake
from harness.readers import open_duckdb, open_pyiceberg
from harness.rowmark import Rowmark
from harness.spark import Spark


@pytest.fixture(scope="session")
def warehouse(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("warehouse")


@pytest.fixture(scope="session")
def spark(warehouse: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Spark]:
    with closing(Spark(warehouse, tmp_path_factory.mktemp("spark"))) as session:
        yield session


@pytest.fixture
def duckdb() -> Iterator[DuckDBPyConnection]:
    with open_duckdb() as connection:
        yield connection


@pytest.fixture(scope="session")
def pyiceberg(warehouse: Path) -> Iterator[SqlCatalog]:
    # rowmark goes first, so that the catalog that the peers open is of its making.
    with closing(Rowmark(warehouse)) as connection:
        connection.sql("CREATE NAMESPACE db")
    with closing(open_pyiceberg(warehouse)) as catalog:
        yield catalog


@pytest.fixture
def rowmark(warehouse: Path) -> Iterator[Rowmark]:
    with closing(Rowmark(warehouse)) as connection:
        yield connection


@pytest.fixture
def lake(rowmark: Rowmark, spark: Spark, duckdb: DuckDBPyConnection, pyiceberg: SqlCatalog) -> Lake:
    return Lake(rowmark, spark, duckdb, pyiceberg)


@pytest.fixture(params=[2, 3], ids=["v2", "v3"])
def version(request: pytest.FixtureRequest) -> int:
    """Runs a test on each format version that has delete files."""
    return int(request.param)


@pytest.fixture(params=MODES)
def mode(request: pytest.FixtureRequest) -> str:
    """Runs a test in each write mode."""
    return str(request.param)
