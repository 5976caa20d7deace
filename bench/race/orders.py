"""TPC-H orders."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import duckdb

from statements import Delete, Purge, Query, Update, Upsert
from suite import Dataset, Suite, Workload

COLUMNS = (
    "o_orderkey",
    "o_custkey",
    "o_orderstatus",
    "o_totalprice",
    "o_orderdate",
    "o_orderpriority",
    "o_clerk",
    "o_shippriority",
    "o_comment",
)
CHECK = Query(
    "SELECT count(*) AS n, sum(o_orderkey) AS o, sum(o_custkey) AS k, sum(o_totalprice) AS p,"
    " sum(CASE WHEN o_orderstatus = 'X' THEN 1 ELSE 0 END) AS x FROM {t}"
)
SCAN = Query("SELECT o_orderpriority, count(*), sum(o_totalprice) FROM {t} GROUP BY 1")
DELETE_1PCT = Delete("o_custkey % 100 = 1")
FIRST_SCAN = Workload("scan-first", [SCAN], is_cold=True)


def changes(scale: float) -> list[Workload]:
    # Of each 32 keys, TPC-H uses the first few.
    stride = 32 * max(1, int(900.1 * scale))
    return [
        Workload("erase-one", [Delete("o_custkey = 43")]),
        Workload("delete-1pct", [DELETE_1PCT]),
        Workload("update-1pct", [Update("o_orderstatus", "'X'", "o_custkey % 100 = 2")]),
        Workload("merge-scattered", [Upsert("scattered", COLUMNS[:1], COLUMNS)]),
        Workload("merge-recent", [Upsert("recent", COLUMNS[:1], COLUMNS)]),
        Workload("trickle-50", [Delete(f"o_orderkey = {stride * n + 1}") for n in range(50)]),
    ]


def own_table(scratch: Path, scale: float) -> Suite:
    reads = [
        Workload("scan-clean", [SCAN], [SCAN]),
        Workload("scan-1pct", [SCAN], [DELETE_1PCT, SCAN]),
        Workload("scan-10pct", [SCAN], [Delete("o_custkey % 10 = 1"), SCAN]),
        Workload("scan-50pct", [SCAN], [Delete("o_custkey % 2 = 1"), SCAN]),
        Workload("purge-1pct", [Purge()], [DELETE_1PCT]),
    ]
    return Suite("orders", generate(scratch, scale), [*changes(scale), *reads])


def sparks_table(scratch: Path, scale: float) -> Suite:
    return Suite("spark-table", generate(scratch, scale), changes(scale), is_loaded_by_spark=True)


def on_s3(scratch: Path, scale: float) -> Suite:
    workloads = [*changes(scale), FIRST_SCAN]
    return Suite("s3", generate(scratch, scale), workloads, is_on_s3=True)


def with_equality_deletes(scratch: Path, scale: float) -> Suite:
    """A fifteenth of the keys, which is a million at scale 10."""
    data = replace(generate(scratch, scale), deleted_keys="deleted")
    keys = f"SELECT o_orderkey FROM '{data.rows}/*.parquet' WHERE o_orderkey // 32 % 15 = 7"
    duckdb.sql("SET enable_progress_bar = false")
    duckdb.sql(keys).write_parquet(str(data.source("deleted")))
    workloads = [
        Workload("plan-first", [Query(f"EXPLAIN {SCAN.text}", has_answer=False)], is_cold=True),
        FIRST_SCAN,
        Workload("scan-again", [SCAN], [SCAN]),
        *(replace(it, is_cold=True) for it in changes(scale)[:2]),
    ]
    return Suite("equality", data, workloads, is_loaded_by_spark=True)


def generate(scratch: Path, scale: float) -> Dataset:
    data = Dataset(scratch / f"orders-{scale:g}", ("scattered", "recent"), CHECK)
    if data.source(data.sources[-1]).exists():
        return data
    generator = Path(sys.executable).with_name("tpchgen-cli")
    options = [f"-s{scale:g}", "--tables=orders", "--parts=16", f"--output-dir={data.folder}"]
    subprocess.run([generator, "parquet", *options], check=True)
    (data.folder / "orders").replace(data.rows)

    with duckdb.connect() as db:
        db.sql("SET enable_progress_bar = false")
        db.read_parquet(f"{data.rows}/*.parquet").create_view("orders")
        [(top,)] = db.sql("SELECT max(o_orderkey) FROM orders").fetchall()
        conditions = "o_custkey % 100 = 3", f"o_orderkey > {top - 4000}"
        for name, condition in zip(data.sources, conditions, strict=True):
            # A tenth of the rows get a new key, and are inserted.
            db.sql(
                f"""SELECT * REPLACE ('X' AS o_orderstatus,
                    (o_totalprice + 1)::DECIMAL(15, 2) AS o_totalprice,
                    o_orderkey + if(o_orderkey % 10 = 0, {top}, 0) AS o_orderkey)
                FROM orders WHERE {condition}"""
            ).write_parquet(str(data.source(name)))
    return data
