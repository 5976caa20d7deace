"""One engine's table, which every lap finds as it was loaded."""

import os
import shutil
from pathlib import Path
from typing import Self

from far_store import FarFolder, FarStore
from lap import Lap, Outcome
from suite import Suite, Workload
from worker import Worker


class Lane:
    def __init__(
        self, engine: str, suite: Suite, scratch: Path, store: FarStore | None = None
    ) -> None:
        self.engine, self.suite = engine, suite
        self.far = FarFolder(store, engine) if store else None
        tables = scratch / "tables"
        tables.mkdir(parents=True, exist_ok=True)
        # All lanes work in one place, since an Iceberg table that one hands on cannot move.
        self.home, self.loaded = tables / "in-use", tables / engine
        self.worker = Worker(engine, tables / f"{engine}.log", store.environment if store else {})

    def load(self, written_by: Self | None = None) -> Outcome:
        """Creates the table, or adopts a copy of another lane's."""
        self.remove_table()
        if written_by:
            shutil.copytree(written_by.loaded, self.home, copy_function=link_or_copy)
        self.home.mkdir(exist_ok=True)
        outcome = self.lap(None)
        self.home.rename(self.loaded)
        if self.far:
            self.far.keep()
        return outcome

    def run(self, workload: Workload) -> Outcome:
        shutil.rmtree(self.home, ignore_errors=True)
        shutil.copytree(self.loaded, self.home, copy_function=link_or_copy)
        if self.far:
            self.far.put_back()
        return self.lap(workload)

    def close(self) -> None:
        self.worker.close()
        self.remove_table()

    def remove_table(self) -> None:
        for folder in self.home, self.loaded:
            shutil.rmtree(folder, ignore_errors=True)
        if self.far:
            self.far.empty()

    def lap(self, workload: Workload | None) -> Outcome:
        bucket = self.far.url if self.far else None
        # So that no engine's sync has to write what another left in the page cache.
        os.sync()
        outcome = self.worker.run(Lap(self.engine, self.home, self.suite.dataset, bucket, workload))
        if self.far and outcome.failure is None:
            outcome.requests = self.far.store.count_requests(outcome.started, outcome.seconds)
            outcome.written_bytes += self.far.added_bytes()
        return outcome


def link_or_copy(source: str, target: str) -> None:
    """No engine changes a data file, and a link shares its pages in the cache."""
    (os.link if source.endswith(".parquet") else shutil.copy2)(source, target)
