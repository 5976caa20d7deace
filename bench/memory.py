"""Measures the peak resident size of a large MERGE and of a z-order under a memory limit.

usage: memory.py ROWMARK ORDERS_DIR SCRATCH_DIR [iceberg|delta] [LIMIT_MB] [TARGET_MB]

ORDERS_DIR holds the output of `tpchgen-cli parquet -s 10 --tables=orders --parts=16`. The MERGE's
source has as many rows as the table: nine in ten update a row, and the others are new.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

CHECK = """
    SELECT count(*), sum(o_custkey), count(CASE WHEN o_orderstatus = 'X' THEN 1 END),
           count(CASE WHEN o_orderkey < 0 THEN 1 END),
           count(CASE WHEN o_custkey % 10 = 1 THEN 1 END)
    FROM orders"""
MERGE = """
    MERGE INTO orders t USING (
        SELECT if(o_custkey % 10 = 1, -o_orderkey, o_orderkey) AS o_orderkey, 'X' AS o_orderstatus,
               * EXCEPT (o_orderkey, o_orderstatus)
        FROM parquet.`{source}`
    ) s ON t.o_orderkey = s.o_orderkey
    WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
NEW_CUSTOMERS = "SELECT sum(o_custkey) FROM orders WHERE o_custkey % 10 = 1"
Z_ORDER = "OPTIMIZE orders ZORDER BY (o_custkey, o_orderdate)"


@dataclass
class Lake:
    binary: str
    home: Path
    limit_mb: int

    def run(self, sql: str) -> tuple[str, int]:
        """Runs `sql` in a new process, and gives its output and its peak resident megabytes."""
        options = ["--warehouse", str(self.home), "--memory-limit", f"{self.limit_mb}MB"]
        command = [self.binary, *options, "--output", "json", "sql", sql]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as cli:
            assert cli.stdout
            output = cli.stdout.read()
            _, status, usage = os.wait4(cli.pid, 0)
        if status != 0:
            sys.exit(f"rowmark failed on: {sql}")
        return output, usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)

    def row(self, query: str) -> list[int]:
        return [int(value) for value in json.loads(self.run(query)[0])[0].values()]

    def measure(self, title: str, sql: str) -> int:
        started = time.perf_counter()
        _, peak = self.run(sql)
        print(f"{title}: {peak} MB at the peak, {time.perf_counter() - started:.1f} s", flush=True)
        return peak

    def expect(self, values: list[int]) -> None:
        if (found := self.row(CHECK)) != values:
            sys.exit(f"the check values are {found}, not {values}")


def main(
    binary: str,
    orders: str,
    scratch: str,
    using: str = "iceberg",
    limit_mb: str = "512",
    target_mb: str = "1000",
) -> None:
    source = Path(orders).resolve()
    lake = Lake(binary, Path(scratch).resolve() / "rowmark", int(limit_mb))
    load = f"CREATE OR REPLACE TABLE orders USING {using} AS SELECT * FROM parquet.`{source}`"
    shutil.rmtree(lake.home, ignore_errors=True)
    lake.measure("nothing", "SELECT 1")
    peaks = [lake.measure("load", load)]
    loaded = rows, customers, _, _, new = lake.row(CHECK)
    [new_customers] = lake.row(NEW_CUSTOMERS)

    peaks.append(lake.measure(f"merge {rows} rows", MERGE.format(source=source)))
    lake.expect([rows + new, customers + new_customers, rows, new, 2 * new])

    lake.run(load)
    peaks.append(lake.measure("z-order", Z_ORDER))
    lake.expect(loaded)
    sys.exit(0 if max(peaks) < int(target_mb) else "the target was missed")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
