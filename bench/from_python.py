"""Times a MERGE from an Arrow table through Python, against the same from Parquet by the command.

usage: from_python.py ROWMARK ORDERS_DIR SCRATCH_DIR [iceberg|delta] [RUNS]

ORDERS_DIR holds the output of `tpchgen-cli parquet -s 10 --tables=orders --parts=16`.
It needs the packages duckdb and pyarrow, and rowmark's wheel from the same commit as ROWMARK.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

import duel
import rowmark
from duel import Lake, Run, compare
from workflows import BATCHES

MERGE = """MERGE INTO orders t USING {} s ON t.o_orderkey = s.o_orderkey
    WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""


@contextmanager
def package(home: Path, source: Path) -> Iterator[Run]:
    frame = pq.read_table(source)
    with rowmark.connect(home) as connection:

        def run(sql: str) -> list[tuple[object, ...]]:
            connection.register("frame", frame)
            return [tuple(row.values()) for row in connection.sql(sql).to_pylist()]

        yield run


def main(binary: str, orders: str, scratch: str, using: str = "iceberg", runs: str = "7") -> None:
    home, source = Path(scratch).resolve() / "rowmark", Path(scratch).resolve() / "source.parquet"
    command = Lake(home, lambda home: duel.rowmark(binary, home))
    command.load(f"CREATE TABLE orders USING {using} AS SELECT * FROM parquet.`{orders}`")
    python, warm_up, met = Lake(home, lambda home: package(home, source)), ["SELECT 1"], []
    for title, choice in BATCHES.items():
        rows = f"SELECT * REPLACE ('X' AS o_orderstatus) FROM '{orders}/*.parquet' {choice}"
        duckdb.sql(rows).write_parquet(str(source))
        ours = python, warm_up, MERGE.format("frame")
        other = command, warm_up, MERGE.format(f"parquet.`{source}`")
        met.append(compare(f"merge {title} from Python", ours, other, 1 / 1.1, int(runs)))
    sys.exit(0 if all(met) else "a target was missed")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
