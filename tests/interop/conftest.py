"""Fixtures. All tests share one warehouse and one Spark, which is slow to start."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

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
def rowmark(warehouse: Path) -> Iterator[Rowmark]:
    with closing(Rowmark(warehouse)) as connection:
        yield connection
