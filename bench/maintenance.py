"""Measures what splicing and z-ordering gain on TPC-H orders, as ratios within one run.

usage: maintenance.py ROWMARK ORDERS_DIR SCRATCH_DIR [iceberg|delta] [RUNS]

ORDERS_DIR holds the output of `tpchgen-cli parquet -s 10 --tables=orders --parts=16`.
It needs the packages duckdb, duckdb-extensions and duckdb-extension-ducklake.
"""

import re
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb_extensions import import_extension

from duel import CHECK, Lake, Run, compare, rowmark

ERASE_ONE = "DELETE FROM orders WHERE o_custkey = 43"
DELETE_1PCT = "DELETE FROM orders WHERE o_custkey % 100 = 1"
UPDATE_1PCT = "UPDATE orders SET o_orderstatus = 'X' WHERE o_custkey % 100 = 2"
PURGE = "REORG TABLE orders APPLY (PURGE)"
COPY_ON_WRITE = "SET rowmark.write_mode = 'copy-on-write'"
NO_SPLICING = "SET rowmark.splice = false"
DUCKLAKE_PURGE = "CALL ducklake_rewrite_data_files('lake', 'orders', delete_threshold => 0.0001)"
POINTS = {
    "o_custkey": [str(key) for key in range(1, 1_500_000, 74_999)],
    "o_orderdate": [f"DATE '{1992 + n // 3}-{1 + 4 * (n % 3):02}-15'" for n in range(20)],
}


@contextmanager
def ducklake(home: Path) -> Iterator[Run]:
    with duckdb.connect() as connection:
        connection.sql("SET autoinstall_known_extensions = false; SET enable_progress_bar = false")
        import_extension("ducklake", con=connection)
        connection.sql(f"ATTACH 'ducklake:{home}/catalog.db' AS lake (DATA_PATH '{home}/data')")
        connection.sql("USE lake")
        yield lambda sql: connection.execute(sql).fetchall()


def row_groups_read(run: Run, condition: str) -> int:
    plan = run(f"EXPLAIN ANALYZE SELECT max(o_comment) FROM orders WHERE {condition}")[0][0]
    counts = re.search(r"row groups: (\d+) read", plan)
    assert counts, plan
    return int(counts[1])


def z_order(lake: Lake) -> bool:
    with lake.fresh() as run:
        before, started = run(CHECK), time.perf_counter()
        run(f"OPTIMIZE orders ZORDER BY ({', '.join(POINTS)})")
        print(f"z-order: {time.perf_counter() - started:.1f} s")
        if run(CHECK) != before:
            sys.exit("z-order: the check values differ")
        total = row_groups_read(run, "o_orderkey % 7 = 0")
        worst = 0
        for column, values in POINTS.items():
            read = [row_groups_read(run, f"{column} = {it}") for it in values]
            mean = statistics.mean(read)
            print(f"  {column}: {mean:.1f} of {total} row groups, {max(read)} at most")
            worst = max(worst, *read)
    return worst <= total / 4


def main(binary: str, orders: str, scratch: str, using: str = "iceberg", runs: str = "3") -> None:
    source, root, repeats = Path(orders).resolve(), Path(scratch).resolve(), int(runs)
    ours = Lake(root / "rowmark", lambda home: rowmark(binary, home))
    ours.load(f"CREATE TABLE orders USING {using} AS SELECT * FROM parquet.`{source}`")
    theirs = Lake(root / "ducklake", ducklake)
    theirs.load(f"CREATE TABLE orders AS FROM '{source}/*.parquet'")
    met = [
        compare(
            "purge 18 rows, against no splicing",
            (ours, [ERASE_ONE], PURGE),
            (ours, [ERASE_ONE, NO_SPLICING], PURGE),
            3,
            repeats,
        ),
        compare(
            "copy-on-write update of 1%, against no splicing",
            (ours, [COPY_ON_WRITE], UPDATE_1PCT),
            (ours, [COPY_ON_WRITE, NO_SPLICING], UPDATE_1PCT),
            4,
            repeats,
        ),
        compare(
            "purge 1%, against DuckLake",
            (ours, [DELETE_1PCT], PURGE),
            (theirs, [DELETE_1PCT], DUCKLAKE_PURGE),
            1,
            repeats,
        ),
        z_order(ours),
    ]
    sys.exit(0 if all(met) else "a target was missed")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
