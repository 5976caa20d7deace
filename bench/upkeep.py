"""Measures what `maintain --watch` achieves beside small merges, and what `health` costs.

usage: upkeep.py ROWMARK ORDERS_DIR SCRATCH_DIR [iceberg|delta] [MERGES]

ORDERS_DIR holds the output of `tpchgen-cli parquet -s 10 --tables=orders --parts=16`.
It needs Linux, and the package duckdb.
"""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import duckdb

from duel import Run, answers, rowmark

# Of a merge's 100 rows, 70 are among the latest 5% of the orders, 10 anywhere, and 20 new.
BATCHES = """
    WITH keyed AS (FROM '{source}/*.parquet' SELECT *, hash(o_orderkey) AS dice),
    picked AS (
        (FROM keyed SELECT *, 0 AS shift
            WHERE o_orderkey > (FROM keyed SELECT max(o_orderkey) * 0.95)
            ORDER BY dice LIMIT 70 * {merges})
        UNION ALL (FROM keyed SELECT *, 0 ORDER BY dice DESC LIMIT 10 * {merges})
        UNION ALL (FROM keyed SELECT *, 1e9::BIGINT ORDER BY hash(dice) LIMIT 20 * {merges}))
    SELECT * EXCLUDE (dice, shift) REPLACE (o_orderkey + shift AS o_orderkey, 'X' AS o_orderstatus),
        hash(dice + shift // 1e9::BIGINT, 1) % {merges} AS batch FROM picked"""
MERGE = """MERGE INTO orders t USING parquet.`{}` s ON t.o_orderkey = s.o_orderkey
    WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
SCAN = "SELECT o_orderpriority, count(*), sum(o_totalprice) FROM {} GROUP BY 1"
MERGES_PER_REWRITE = 100
FILES = 10_000
RUNS = 7


def seconds(run: Callable[[str], object], sql: str) -> float:
    started = time.perf_counter()
    run(sql)
    return time.perf_counter() - started


def report(title: str, ratio: float, most: float) -> bool:
    print(f"{title}: {ratio:.3g} (target {most})")
    return ratio <= most


def scan_ratio(run: Run) -> float:
    """The two take turns, so that the maintainer disturbs both alike."""
    pairs = [[seconds(run, SCAN.format(it)) for it in ("orders", "clean")] for _ in range(RUNS)]
    return median(ours for ours, _ in pairs) / median(clean for _, clean in pairs)


def beside_merges(binary: str, source: Path, scratch: Path, using: str, merges: int) -> bool:
    home, batches = scratch / "watched", scratch / "batches"
    query = BATCHES.format(source=source, merges=merges)
    batches.mkdir()
    duckdb.sql(f"CREATE TABLE changes AS {query} ORDER BY batch")
    files = [batches / f"{batch}.parquet" for batch in range(merges)]
    for batch, file in enumerate(files):
        part = f"FROM changes SELECT * EXCLUDE (batch) WHERE batch = {batch}"
        duckdb.sql(part).write_parquet(str(file))
    with rowmark(binary, home) as run:
        for table in "orders", "clean":
            run(f"CREATE TABLE {table} USING {using} AS SELECT * FROM parquet.`{source}`")
        ((rows, size),) = run("SELECT live_rows, data_bytes FROM orders.health")
        command = [
            binary,
            "--warehouse",
            str(home),
            "maintain",
            "orders",
            "--watch",
            "--interval",
            "1s",
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as watch:
            try:
                ratios = []
                for done, file in enumerate(files, 1):
                    run(MERGE.format(file))
                    if done % MERGES_PER_REWRITE == 0:
                        ratios.append(scan_ratio(run))
                if watch.poll() is not None:
                    sys.exit("the maintainer has stopped")
                (written,) = re.findall(r"wchar: (\d+)", Path(f"/proc/{watch.pid}/io").read_text())
            finally:
                watch.terminate()
        changed = duckdb.sql("FROM changes SELECT count(DISTINCT o_orderkey)")
        found = run("SELECT count(*), count_if(o_orderstatus = 'X') FROM orders")
        if found != [(rows + 20 * merges, changed.fetchall()[0][0])]:
            sys.exit(f"the table's rows are wrong: {found}")
    print("scans:", *(f"{ratio:.2f}" for ratio in ratios))
    rewrites = size * (merges // MERGES_PER_REWRITE)
    is_fast = report("the slowest scan, over a clean table's", max(ratios), 1.3)
    return (
        report("bytes of maintenance, over full rewrites", int(written) / rewrites, 0.25)
        and is_fast
    )


def health(binary: str, home: Path, using: str) -> bool:
    def fresh(sql: str) -> float:
        with answers(binary, home) as ask:
            ask("SELECT 1")
            return seconds(ask, sql)

    def compare(title: str) -> bool:
        statements = "EXPLAIN SELECT * FROM t", "SELECT * FROM t.health", "CALL system.health('t')"
        runs = [[fresh(sql) for sql in statements] for _ in range(RUNS)]
        planning, *others = (median(times) for times in zip(*runs, strict=True))
        pairs = zip(statements[1:], others, strict=True)
        met = [report(f"{sql}, {title}, over planning", it / planning, 2) for sql, it in pairs]
        return all(met)

    fresh(
        f"CREATE TABLE t USING {using} PARTITIONED BY (p) AS "
        f"SELECT id, id DIV 100 AS p FROM range({FILES * 100})"
    )
    is_met = compare(f"{FILES:,} files")
    fresh("DELETE FROM t WHERE id % 100 = 1")
    return compare("each with a vector") and is_met


def main(
    binary: str, orders: str, scratch: str, using: str = "iceberg", merges: str = "2000"
) -> None:
    folder = Path(scratch).resolve() / "upkeep"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    met = [
        health(binary, folder / "many", using),
        beside_merges(binary, Path(orders).resolve(), folder, using, int(merges)),
    ]
    sys.exit(0 if all(met) else "a target was missed")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
