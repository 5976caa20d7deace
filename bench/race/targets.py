"""What rowmark aims for, as ratios of medians within one run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from engines import OURS, PEERS, family_of
from results import Results, markdown_table
from statements import Purge, Query
from suite import LOAD, Suite

SPARKS = [it for it in PEERS if family_of(it) == "spark"]


@dataclass(frozen=True)
class Target:
    title: str
    least: float
    # None where this run has no figure for it.
    ratio: float | None

    def cell(self) -> str:
        if self.ratio is None:
            return "not measured"
        return f"{self.ratio:.2f}" if self.ratio >= self.least else f"**{self.ratio:.2f}, missed**"


def markdown(suite: Suite, results: Results) -> str:
    if suite.is_on_s3 or suite.dataset.deleted_keys:
        return "This suite has no target."
    ours = [it for it in OURS if it in results.engines]
    columns = [list(targets(suite, results, engine)) for engine in ours]
    rows = [
        [row[0].title, f"{row[0].least:.3g}", *(it.cell() for it in row)]
        for row in zip(*columns, strict=True)
    ]
    table = markdown_table(["Times as good", "Target", *ours], rows)
    gaps = "; ".join(missing_peers(results))
    return f"{table}\n\n**These ratios leave out** {gaps}." if gaps else table


def missing_peers(results: Results) -> Iterator[str]:
    """One of them might have been the fastest."""
    for peer in PEERS:
        if peer not in results.engines:
            yield peer
            continue
        for workload, by_engine in results.outcomes.items():
            if any(it.failure not in (None, "cannot") for it in by_engine[peer]):
                yield f"{peer}, which failed at {workload}"


def targets(suite: Suite, results: Results, ours: str) -> Iterator[Target]:
    def lead(workload: str, peers: Sequence[str], their_workload: str = "") -> float | None:
        theirs = [results.seconds(their_workload or workload, it) for it in peers]
        return ratio(min(filter(None, theirs), default=None), results.seconds(workload, ours))

    def peak(engine: str) -> float | None:
        peaks = every([results.peak_bytes(it, engine) for it in changes])
        return max(peaks) if peaks else None

    changes = [it.name for it in suite.workloads if not isinstance(it.timed[0], Query | Purge)]
    leads = every([lead(it, PEERS) for it in changes])
    mean, least = (geometric_mean(leads), min(leads)) if leads else (None, None)
    is_main = suite.name == "orders"
    yield Target("DML against the fastest peer on each, mean", 2 if is_main else 1.3, mean)
    yield Target("The same, on the closest workload", 1, least)
    if not is_main:
        return

    leads = every([lead(it, SPARKS) for it in changes])
    yield Target("DML against warm Spark, mean", 10, geometric_mean(leads) if leads else None)
    yield Target("erase-one against delta-rs", 100, lead("erase-one", ["deltars-delta"]))
    for workload in LOAD, "scan-clean", "purge-1pct":
        yield Target(f"{workload} against the fastest peer", 1, lead(workload, PEERS))
    for workload, cost in ("scan-1pct", 1.1), ("scan-10pct", 1.3):
        ratio_to_clean = lead(workload, [ours], "scan-clean")
        yield Target(f"{workload} against our clean scan", 1 / cost, ratio_to_clean)
    leanest = min(filter(None, map(peak, PEERS)), default=None)
    yield Target("Peak memory of DML against the leanest peer", 1, ratio(leanest, peak(ours)))


def ratio(theirs: float | None, ours: float | None) -> float | None:
    return theirs / ours if theirs and ours else None


def every(figures: list[float | None]) -> list[float]:
    """None of them, if one is missing."""
    return [] if None in figures else list(filter(None, figures))
