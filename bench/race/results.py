"""The outcomes of a suite, and their tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from statistics import median

from engines import family_of
from lap import Outcome


class Results:
    def __init__(self, engines: Sequence[str]) -> None:
        self.engines = engines
        # By workload, and then by engine.
        self.outcomes: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))

    def has_failed(self, workload: str, engine: str) -> bool:
        return any(it.failure for it in self.outcomes[workload][engine])

    def seconds(self, workload: str, engine: str) -> float | None:
        runs = self.completed(workload, engine)
        return median(it.seconds for it in runs) if runs else None

    def peak_bytes(self, workload: str, engine: str) -> float | None:
        runs = self.completed(workload, engine)
        return median(it.peak_bytes for it in runs) if runs else None

    def completed(self, workload: str, engine: str) -> list[Outcome]:
        runs = self.outcomes.get(workload, {}).get(engine, [])
        return [] if any(it.failure for it in runs) else runs

    def disagreements(self) -> list[str]:
        """Of the engines about a workload's result, or the table's rows after it."""
        found = []
        for workload in self.outcomes:
            answers = defaultdict(set)
            for engine in (it for it in self.engines if family_of(it) != "floor"):
                for outcome in self.completed(workload, engine):
                    answers[outcome.answer].add(engine)
            if len(answers) > 1:
                found.append(f"after {workload} the answers differ: {dict(answers)}")
        return found

    def markdown(self) -> str:
        def seconds(runs: list[Outcome]) -> str:
            return spread([it.seconds for it in runs])

        def peak(runs: list[Outcome]) -> str:
            return f"{median(it.peak_bytes for it in runs) / (1 << 20):,.0f}"

        def written(runs: list[Outcome]) -> str:
            return f"{median(it.written_bytes for it in runs) / (1 << 10):,.0f}"

        titles = {"Seconds": seconds, "Peak memory, MiB": peak, "Written, KiB": written}
        if any(it.requests for row in self.outcomes.values() for it in chain(*row.values())):
            titles["Requests"] = lambda runs: f"{median(it.requests for it in runs):,.0f}"
        return "\n\n".join(self.table(title, cell) for title, cell in titles.items())

    def table(self, title: str, cell: Callable[[list[Outcome]], str]) -> str:
        def text(runs: list[Outcome]) -> str:
            failure = next((it.failure for it in runs if it.failure), None)
            return failure or (cell(runs) if runs else "")

        rows = [
            [workload, *(text(by_engine[it]) for it in self.engines)]
            for workload, by_engine in self.outcomes.items()
            if any(by_engine.values())
        ]
        return markdown_table([title, *map(self.heading, self.engines)], rows)

    def heading(self, engine: str) -> str:
        runs = (it for by_engine in self.outcomes.values() for it in by_engine[engine])
        return f"{engine} {next((it.version for it in runs if it.version), '')}".strip()


def spread(figures: Sequence[float]) -> str:
    between = f"{min(figures):.3g}-{max(figures):.3g}" if len(figures) > 1 else "one run"
    return f"{median(figures):.3g} ({between})"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
