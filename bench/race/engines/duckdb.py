"""DuckDB on Iceberg, through a REST catalog on loopback, or on DuckLake."""

import os

import duckdb
from duckdb_extensions import import_extension

from engines import CannotError, Engine, Rows
from rest_catalog import RestCatalog
from statements import Purge, Statement

TABLE = "lake.db.t"


class DuckDb(Engine):
    def start(self) -> str:
        self.db = duckdb.connect()
        self.db.sql("SET autoinstall_known_extensions = false; SET enable_progress_bar = false")
        warehouse = self.bucket or str(self.home)
        if self.bucket:
            self.use_s3()
        if self.format == "ducklake":
            self.use_extensions("ducklake")
            place = f"'ducklake:{self.home}/catalog.db' AS lake (DATA_PATH '{warehouse}/data')"
        else:
            self.use_extensions("avro", "httpfs", "iceberg")
            self.catalog = RestCatalog(self.home, warehouse)
            place = (
                f"'' AS lake (TYPE iceberg, ENDPOINT '{self.catalog.uri}',"
                " AUTHORIZATION_TYPE 'none', ACCESS_DELEGATION_MODE 'none')"
            )
        self.db.sql(f"ATTACH {place}")
        for name in self.data.sources:
            self.db.read_parquet(str(self.data.source(name))).create_view(name)
        return duckdb.__version__

    def load(self) -> None:
        rows, partition = f"FROM '{self.data.rows}/*.parquet'", self.data.partition
        version = "" if self.format == "ducklake" else "WITH ('format-version' = '3')"
        self.db.sql("CREATE SCHEMA lake.db")
        self.db.sql(f"CREATE TABLE {TABLE} {version} AS {rows} {'LIMIT 0' if partition else ''}")
        if partition:
            self.db.sql(f"ALTER TABLE {TABLE} SET PARTITIONED BY ({partition})")
            self.db.sql(f"INSERT INTO {TABLE} {rows}")

    def adopt(self) -> None:
        self.catalog.register(self.latest_metadata())

    def run(self, statement: Statement) -> Rows:
        if not isinstance(statement, Purge):
            return self.db.execute(statement.sql(TABLE)).fetchall()
        if self.format != "ducklake":
            raise CannotError
        arguments = "'lake', 't', schema => 'db', delete_threshold => 0.0001"
        return self.db.execute(f"CALL ducklake_rewrite_data_files({arguments})").fetchall()

    def use_s3(self) -> None:
        self.use_extensions("httpfs")
        names = "ENDPOINT_URL", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"
        endpoint, *keys = (os.environ[f"AWS_{it}"] for it in names)
        options = "TYPE s3, URL_STYLE path, USE_SSL false, ENDPOINT ?, KEY_ID ?, SECRET ?"
        self.db.execute(f"CREATE SECRET ({options})", [endpoint.removeprefix("http://"), *keys])

    def use_extensions(self, *names: str) -> None:
        for name in names:
            import_extension(name, con=self.db)
            self.db.load_extension(name)


ENGINE = DuckDb
