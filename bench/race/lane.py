"""One engine's table, which every lap finds as it was loaded."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from engines import family_of, format_of
from far_store import FarFolder, FarStore
from lap import Lap, Outcome
from suite import Suite, Workload

PATIENCE_SECONDS = 600


class Lane:
    def __init__(
        self, engine: str, suite: Suite, scratch: Path, store: FarStore | None = None
    ) -> None:
        self.engine, self.suite = engine, suite
        self.far = FarFolder(store, engine) if store else None
        self.home = scratch / "tables" / engine
        self.loaded = self.home.with_suffix(".loaded")

    def load(self) -> Outcome:
        self.remove()
        self.home.mkdir(parents=True)
        outcome = Outcome()
        if self.suite.is_loaded_by_spark:
            outcome = self.run_as(f"spark-{format_of(self.engine)}", None)
        if outcome.failure is None:
            outcome = self.run_as(self.engine, None)
        self.home.rename(self.loaded)
        if self.far:
            self.far.keep()
        return outcome

    def run(self, workload: Workload) -> Outcome:
        shutil.rmtree(self.home, ignore_errors=True)
        shutil.copytree(self.loaded, self.home, copy_function=link_or_copy)
        if self.far:
            self.far.put_back()
        return self.run_as(self.engine, workload)

    def remove(self) -> None:
        for folder in self.home, self.loaded:
            shutil.rmtree(folder, ignore_errors=True)
        if self.far:
            self.far.empty()

    def run_as(self, engine: str, workload: Workload | None) -> Outcome:
        data, bucket = self.suite.dataset, self.far.url if self.far else None
        lap = Lap(engine, self.home, data, bucket, workload, self.home.with_suffix(".lap"))
        lap.outcome_file.unlink(missing_ok=True)
        log = self.home.with_suffix(".log")
        # So that no engine's sync has to write what another left in the page cache.
        os.sync()
        with log.open("ab") as output:
            process = subprocess.Popen(
                [python_for(engine), "-c", "import lap; lap.main()"],
                cwd=Path(__file__).parent,
                env=self.environment(),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            process.communicate(pickle.dumps(lap), timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            return Outcome(failure="too slow")
        finally:
            # With its JVM or its binary.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if process.returncode != 0:
            print(f"{engine} failed; see {log}", file=sys.stderr)
            return Outcome(failure="failed")
        outcome: Outcome = pickle.loads(lap.outcome_file.read_bytes())
        if self.far:
            outcome.requests = self.far.store.count_requests(outcome.started, outcome.seconds)
            outcome.written_bytes += self.far.added_bytes()
        return outcome

    def environment(self) -> dict[str, str]:
        """No engine finds a real account."""
        kept = {key: value for key, value in os.environ.items() if not key.startswith("AWS_")}
        store = self.far.store.environment if self.far else {}
        return {**kept, "AWS_EC2_METADATA_DISABLED": "true", **store}


def python_for(engine: str) -> str:
    is_sail = family_of(engine) == "sail"
    return f"{os.environ['ROWMARK_PEERS']}/sail/bin/python" if is_sail else sys.executable


def link_or_copy(source: str, target: str) -> None:
    """No engine changes a data file, and a link shares its pages in the cache."""
    (os.link if source.endswith(".parquet") else shutil.copy2)(source, target)
