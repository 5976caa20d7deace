"""Fixtures. All tests share one warehouse and one Spark, which is slow to start."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from duckdb import DuckDBPyConnection
from playwright.sync_api import Browser
from pyiceberg.catalog.sql import SqlCatalog
from pyspark import SparkContext

from harness import catalogs
from harness.catalogs import RestLake
from harness.delta.lake import DeltaLake
from harness.gateway import Gateway
from harness.lake import MODES, Lake
from harness.readers import open_duckdb, open_pyiceberg
from harness.rowmark import Rowmark
from harness.server import Server, serve
from harness.spark import DeltaSpark, IcebergSpark, Spark, start_jvm
from harness.workbench import Workbench, open_workbench, start_browser
from rowmark import Connection, connect


@pytest.fixture(autouse=True)
def _secret(monkeypatch: pytest.MonkeyPatch) -> None:
    """Otherwise rowmark would generate one among the user's own files."""
    monkeypatch.setenv("ROWMARK_SECRET", "the secret of all tests")
    monkeypatch.delenv("ROWMARK_TOKEN", raising=False)


@pytest.fixture(scope="session")
def warehouse(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("warehouse")


@pytest.fixture(scope="session")
def jvm(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SparkContext]:
    with start_jvm(tmp_path_factory.mktemp("spark")) as context:
        yield context


@pytest.fixture(scope="session")
def spark(jvm: SparkContext, warehouse: Path) -> Spark:
    return IcebergSpark(jvm, warehouse)


@pytest.fixture(scope="session")
def delta_spark(jvm: SparkContext) -> DeltaSpark:
    return DeltaSpark(jvm)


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


@pytest.fixture
def delta(
    rowmark: Rowmark, delta_spark: DeltaSpark, duckdb: DuckDBPyConnection, tmp_path: Path
) -> Iterator[DeltaLake]:
    # A space in the path of every table, since the log escapes some paths and not others.
    yield DeltaLake(rowmark, delta_spark, duckdb, tmp_path / "delta tables")
    delta_spark.forget_tables()


@pytest.fixture(params=[True, False], ids=["vectors", "rewrites"])
def vectors(request: pytest.FixtureRequest) -> bool:
    """Runs a test on Delta in each write mode."""
    return bool(request.param)


@pytest.fixture(params=[2, 3], ids=["v2", "v3"])
def version(request: pytest.FixtureRequest) -> int:
    """Runs a test on each format version that has delete files."""
    return int(request.param)


@pytest.fixture(params=MODES)
def mode(request: pytest.FixtureRequest) -> str:
    """Runs a test in each write mode."""
    return str(request.param)


@pytest.fixture
def rest(tmp_path: Path) -> Iterator[RestLake]:
    with Gateway(catalogs.server("REST")) as gateway:
        yield RestLake(tmp_path, gateway)


@pytest.fixture
def api(tmp_path: Path) -> Iterator[Server]:
    with serve(tmp_path) as server:
        yield server


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with start_browser() as started:
        yield started


@pytest.fixture
def workbench(browser: Browser, api: Server) -> Iterator[Workbench]:
    with open_workbench(browser, api) as opened:
        yield opened


@pytest.fixture
def con(tmp_path: Path) -> Iterator[Connection]:
    with connect(tmp_path / "lake") as connection:
        yield connection
