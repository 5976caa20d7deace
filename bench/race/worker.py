"""The process in which an engine runs its laps."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from select import select

from engines import family_of
from lap import Lap, Outcome

# After this long, an engine is left out of the workload.
PATIENCE_SECONDS = 300


class Worker:
    """A new process for each lap. Spark keeps its own, to stay warm, and is frozen in between."""

    def __init__(self, engine: str, log: Path, environment: dict[str, str]) -> None:
        self.engine, self.log, self.environment = engine, log, environment
        self.process: subprocess.Popen[bytes] | None = None

    def run(self, lap: Lap) -> Outcome:
        self.process = self.process or self.start()
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self.signal(signal.SIGCONT)
        pickle.dump(lap, self.process.stdin)
        self.process.stdin.flush()
        outcome = Outcome(failure="too slow")
        try:
            if select([self.process.stdout], [], [], PATIENCE_SECONDS)[0]:
                outcome = pickle.load(self.process.stdout)
        except EOFError:
            print(f"{self.engine} failed; see {self.log}", file=sys.stderr)
            outcome = Outcome(failure="failed")
        finally:
            if family_of(self.engine) == "spark" and outcome.failure is None:
                self.signal(signal.SIGSTOP)
            else:
                self.close()
        return outcome

    def close(self) -> None:
        self.signal(signal.SIGKILL)
        if self.process:
            self.process.communicate()
        self.process = None

    def start(self) -> subprocess.Popen[bytes]:
        is_sail = family_of(self.engine) == "sail"
        python = f"{os.environ['ROWMARK_PEERS']}/sail/bin/python" if is_sail else sys.executable
        # No engine finds a real account.
        kept = {key: value for key, value in os.environ.items() if not key.startswith("AWS_")}
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [python, "-c", "import lap; lap.main()"],
                cwd=Path(__file__).parent,
                env={**kept, "AWS_EC2_METADATA_DISABLED": "true", **self.environment},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )

    def signal(self, number: signal.Signals) -> None:
        """Reaches its JVM or its binary too."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)
