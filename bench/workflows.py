"""Measures what change streams and erasures cost on TPC-H orders, as ratios within one run.

usage: workflows.py ROWMARK ORDERS_DIR SCRATCH_DIR [iceberg|delta] [RUNS]

ORDERS_DIR holds the output of `tpchgen-cli parquet -s 10 --tables=orders --parts=16`.
It needs the package duckdb.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import duckdb

from duel import Lake, compare, rowmark

BATCHES = {
    "a scattered 1%": "WHERE o_custkey % 100 = 3",
    "1,000 recent rows": "ORDER BY 1 DESC LIMIT 1000",
}
CUSTOMERS = [str(43 + 3 * n) for n in range(100)]
COMPLETE = "CALL system.erasures('orders', complete => true)"


def apply(events: Path) -> str:
    return f"CALL system.apply('orders', '{events}', 'o_orderkey', 'seq', 'op')"


def merge(events: Path) -> str:
    return f"""MERGE INTO orders t USING parquet.`{events}` s ON t.o_orderkey = s.o_orderkey
        WHEN MATCHED AND s.op = 'D' THEN DELETE
        WHEN MATCHED AND s.seq > t.seq THEN UPDATE SET *
        WHEN NOT MATCHED AND s.op <> 'D' THEN INSERT *"""


def erase(customers: list[str]) -> str:
    condition = f"o_custkey IN ({', '.join(customers)})"
    return f"CALL system.erase('orders', '{condition}', reason => 'asked', requested_by => 'dpo')"


def save(query: str, file: Path) -> Path:
    duckdb.sql(f"COPY ({query}) TO '{file}'")
    return file


def streams(lake: Lake, source: Path, runs: int) -> Iterator[bool]:
    """A tenth of a batch's events are deletes, and a tenth have new keys."""
    deletes = "SELECT -range AS o_orderkey, 1 AS seq, 'D' AS op FROM range(1, {} + 1)"
    for tombstones in 1, 1_000_000:
        history = [apply(save(deletes.format(tombstones), lake.home.with_name("deletes.parquet")))]
        for title, choice in BATCHES.items():
            events = save(
                f"""SELECT * REPLACE (
                    o_orderkey + if(o_orderkey % 10 = 1, 1e9::BIGINT, 0) AS o_orderkey,
                    'X' AS o_orderstatus), 2 AS seq, if(o_orderkey % 10 = 2, 'D', 'U') AS op
                    FROM (FROM '{source}/*.parquet' {choice})""",
                lake.home.with_name("events.parquet"),
            )
            sides = (lake, history, apply(events)), (lake, history, merge(events))
            yield compare(
                f"apply {title}, {tombstones:,} tombstones, against MERGE", *sides, 1 / 1.5, runs
            )


def erasures(lake: Lake, runs: int) -> bool:
    many = lake, [erase([customer]) for customer in CUSTOMERS], COMPLETE
    one = lake, [erase(CUSTOMERS)], COMPLETE
    return compare("complete 100 erasures, against one of the same rows", many, one, 1 / 2, runs)


def main(binary: str, orders: str, scratch: str, using: str = "iceberg", runs: str = "5") -> None:
    os.environ["ROWMARK_SECRET"] = "only for this benchmark"
    source = Path(orders).resolve()
    lake = Lake(Path(scratch).resolve() / "rowmark", lambda home: rowmark(binary, home))
    lake.load(f"CREATE TABLE orders USING {using} AS SELECT *, 1 AS seq FROM parquet.`{source}`")
    met = [*streams(lake, source, int(runs)), erasures(lake, int(runs))]
    sys.exit(0 if all(met) else "a target was missed")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
