"""The least that the work needs: DuckDB finds the rows in plain Parquet, or encodes them once.

It commits nothing, so its answers are not checked.
"""

import duckdb

from engines import Engine, Rows
from statements import Delete, DeleteListed, Purge, Query, Statement, Update, Upsert


class Floor(Engine):
    def start(self) -> str:
        self.db = duckdb.connect()
        self.db.sql("SET enable_progress_bar = false")
        self.db.read_parquet(f"{self.data.rows}/*.parquet", file_row_number=True).create_view("t")
        for name in self.data.sources:
            self.db.read_parquet(str(self.data.source(name))).create_view(name)
        return duckdb.__version__

    def load(self) -> None:
        self.run(Purge())

    def run(self, statement: Statement) -> Rows:
        find = "SELECT count(*), max(t.file_row_number) FROM t"
        match statement:
            case Delete(where):
                sql = f"{find} WHERE {where}"
            case DeleteListed(source, key):
                sql = f"{find} JOIN {source} USING ({key})"
            case Upsert(source):
                sql = f"{find} JOIN {source} s ON {statement.condition}"
            case Update(where=where):
                sql = f"COPY (FROM t WHERE {where}) TO '{self.home}/new.parquet' (COMPRESSION zstd)"
            case Purge():
                options = "FORMAT parquet, COMPRESSION zstd, PER_THREAD_OUTPUT, APPEND"
                sql = f"COPY (FROM '{self.data.rows}/*.parquet') TO '{self.home}/all' ({options})"
            case Query():
                sql = statement.sql("t")
        return self.db.execute(sql).fetchall()


ENGINE = Floor
