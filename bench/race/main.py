"""Races rowmark against its peers, and prints the figures as Markdown. Run it by scripts/bench."""

import argparse
import os
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import chart
import events
import far_store
import growth
import orders
import targets
from engines import OURS, PEERS, REFERENCES, family_of, format_of
from lane import Lane
from lap import Outcome
from results import Results
from suite import LOAD, Suite

SUITES = {
    "orders": orders.own_table,
    "spark-table": orders.sparks_table,
    "events": events.lake,
    "equality": orders.with_equality_deletes,
    "s3": orders.on_s3,
}
GROWTH = "growth"
ENGINES = OURS + PEERS + REFERENCES


def takes_part(engine: str, suite: Suite) -> bool:
    if suite.dataset.deleted_keys:
        return format_of(engine) == "iceberg3"
    if suite.is_on_s3:
        # The tests' Spark has no S3 client.
        return family_of(engine) not in ("spark", "floor")
    return not (suite.is_loaded_by_spark and engine in REFERENCES)


def race(suite: Suite, lanes: list[Lane], runs: int, loads: bool, slow: float) -> Results:
    """The engines take turns at each workload, so that a slow minute is slow for all of them."""
    results = Results([it.engine for it in lanes])
    for run in range(runs):
        turns = lanes[run % len(lanes) :] + lanes[: run % len(lanes)]
        timed = [None, *suite.workloads] if loads else suite.workloads
        for workload in timed:
            name = workload.name if workload else LOAD
            for lane in turns:
                if results.has_failed(LOAD, lane.engine) or results.has_failed(name, lane.engine):
                    continue
                if lane.engine not in OURS and (results.seconds(name, lane.engine) or 0) > slow:
                    continue
                outcome = lane.run(workload) if workload else lane.load()
                results.outcomes[name][lane.engine].append(outcome)
                figure = outcome.failure or f"{outcome.seconds:.3f} s"
                print(f"{suite.name} {run + 1}: {name}, {lane.engine}: {figure}", file=sys.stderr)
    return results


def load_untimed(suite: Suite, lanes: list[Lane], scratch: Path) -> list[Lane]:
    """Returns those that have a table."""
    if not suite.is_loaded_by_spark:
        return [it for it in lanes if has_loaded(it, it.load())]
    ready = set()
    for table_format in sorted({format_of(it.engine) for it in lanes}):
        with closing(Lane(f"spark-{table_format}", suite, scratch)) as writer:
            writer.loaded = writer.loaded.with_name("written-by-spark")
            writer.load().require()
            readers = (it for it in lanes if format_of(it.engine) == table_format)
            ready |= {it for it in readers if has_loaded(it, it.load(writer))}
    return [it for it in lanes if it in ready]


def has_loaded(lane: Lane, outcome: Outcome) -> bool:
    if lane.engine in OURS:
        outcome.require()
    if outcome.failure:
        print(f"{lane.engine} is left out: it could not load the table\n")
    return outcome.failure is None


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=[*SUITES, GROWTH], default=[*SUITES, GROWTH])
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--workloads", nargs="+", metavar="NAME", help="only these")
    parser.add_argument("--scale", type=float, default=10, help="as in TPC-H (default: 10)")
    parser.add_argument("--runs", type=int, default=5, help="of each workload (default: 5)")
    parser.add_argument(
        "--once-beyond",
        type=float,
        default=float("inf"),
        metavar="SECONDS",
        help="a peer that takes longer at a workload does not repeat it",
    )
    parser.add_argument("--scratch", type=Path, help="for the data (default: among the peers)")
    parser.add_argument("--charts", type=Path, metavar="FOLDER", help="for an SVG of each suite")
    arguments = parser.parse_args()
    scratch = (arguments.scratch or Path(os.environ["ROWMARK_PEERS"], "race")).resolve()

    faults = []
    for name in arguments.suites:
        if name == GROWTH:
            engines = [it for it in arguments.engines if it in OURS]
            table = growth.markdown(engines, scratch, arguments.scale, arguments.runs)
            print(f"## {name}", table, sep="\n\n", end="\n\n", flush=True)
            continue
        whole, wanted = SUITES[name](scratch, arguments.scale), arguments.workloads
        chosen = [it for it in whole.workloads if not wanted or it.name in wanted]
        suite = replace(whole, workloads=chosen)
        engines = [it for it in arguments.engines if takes_part(it, suite)]
        if not engines:
            continue
        loads = not suite.is_loaded_by_spark and (not wanted or LOAD in wanted)
        with ExitStack() as stack:
            store = stack.enter_context(far_store.serve(scratch)) if suite.is_on_s3 else None
            lanes = [
                stack.enter_context(closing(Lane(it, suite, scratch, store))) for it in engines
            ]
            lanes = lanes if loads else load_untimed(suite, lanes, scratch)
            results = race(suite, lanes, arguments.runs, loads, arguments.once_beyond)
        if arguments.charts:
            arguments.charts.mkdir(parents=True, exist_ok=True)
            chart.save(results, arguments.charts / f"{name}.svg")
        tables = results.markdown(), targets.markdown(whole, results)
        print(f"## {name}", *tables, sep="\n\n", end="\n\n", flush=True)
        faults += results.disagreements()
        ours = [(workload, engine) for workload in results.outcomes for engine in OURS]
        faults += [f"{it[1]} failed at {it[0]}" for it in ours if results.has_failed(*it)]
    sys.exit("\n".join(faults) or 0)


main()
