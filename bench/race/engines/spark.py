"""Spark on all cores, in a JVM that has already done the same work on samples of the table."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, cast

import pyarrow.parquet as pq
import pyspark
from pyiceberg.table import StaticTable
from pyspark.sql import SparkSession

from engines import Engine, Rows
from statements import Purge, Statement

WARM_UPS = 3
# A long list repeats one kind of statement.
WARM_UP_STATEMENTS = 5

# The workloads that this process's JVM has warmed up for.
practised: list[list[Statement]] = []


class Spark(Engine):
    def start(self) -> str:
        peers = Path(os.environ["ROWMARK_PEERS"])
        os.environ.update(JAVA_HOME=str(peers / "java"), SPARK_LOCAL_IP="127.0.0.1")
        settings = {
            "spark.master": "local[*]",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "8g",
            "spark.driver.extraClassPath": f"{peers}/jars/*",
            "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
            "spark.sql.warehouse.dir": str(self.home / "unused"),
            # The JVM is frozen between its laps, and misses its own heartbeats.
            "spark.network.timeout": "24h",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            **self.format_settings(),
        }
        # Neither the catalog nor Delta's cache may remember what the last lap made of the table.
        self.spark = SparkSession.builder.config(map=dict(settings)).getOrCreate().newSession()
        jvm = cast(Any, self.spark.sparkContext._jvm)
        jvm.org.apache.spark.sql.SparkSession.setActiveSession(self.spark._jsparkSession)
        jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
        self.spark.sparkContext.setLogLevel("OFF")
        self.table = f"delta.`{self.folder}`" if self.format == "delta" else "lake.db.t"
        for name in self.data.sources:
            self.spark.read.parquet(str(self.data.source(name))).createOrReplaceTempView(name)
        return pyspark.__version__

    def format_settings(self) -> dict[str, str]:
        if self.format == "delta":
            catalog = "org.apache.spark.sql.delta.catalog.DeltaCatalog"
            return {
                "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
                "spark.sql.catalog.spark_catalog": catalog,
                "spark.databricks.delta.snapshotPartitions": str(os.cpu_count() or 1),
            }
        extension = "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
        return {
            "spark.sql.extensions": extension,
            "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.catalog.lake.type": "hadoop",
            "spark.sql.catalog.lake.warehouse": str(self.home),
        }

    def load(self) -> None:
        self.spark.sql(f"CREATE TABLE {self.table} {self.create_clauses()}")
        if self.data.deleted_keys:
            self.commit_equality_deletes(self.data.source(self.data.deleted_keys))

    def commit_equality_deletes(self, source: Path) -> None:
        """As a streaming engine does: Spark's SQL writes none."""
        keys, path = pq.read_table(source), str(self.folder / "data/keys.parquet")
        table_schema = StaticTable.from_metadata(str(self.latest_metadata())).schema()
        schema = table_schema.select(*keys.column_names)
        pq.write_table(keys.cast(schema.as_arrow()), path, store_schema=False)

        gateway = cast(Any, self.spark.sparkContext._gateway)
        iceberg = gateway.jvm.org.apache.iceberg
        table = iceberg.spark.Spark3Util.loadIcebergTable(self.spark._jsparkSession, self.table)
        ids = gateway.new_array(gateway.jvm.int, len(schema.fields))
        for index, field in enumerate(schema.fields):
            ids[index] = field.field_id
        file, config = table.io().newInputFile(path), iceberg.MetricsConfig.forTable(table)
        deletes = iceberg.FileMetadata.deleteFileBuilder(table.spec()).ofEqualityDeletes(ids)
        deletes.withInputFile(file).withFormat("parquet")
        deletes.withMetrics(iceberg.parquet.ParquetUtil.fileMetrics(file, config))
        table.newRowDelta().addDeletes(deletes.build()).commit()
        self.spark.catalog.refreshTable(self.table)

    def adopt(self) -> None:
        pass

    def run(self, statement: Statement) -> Rows:
        if not isinstance(statement, Purge):
            sql = statement.sql(self.table)
        elif self.format == "delta":
            sql = f"REORG TABLE {self.table} APPLY (PURGE)"
        else:
            options = "options => map('delete-file-threshold', '1')"
            sql = f"CALL lake.system.rewrite_data_files(table => '{self.table}', {options})"
        return [tuple(row) for row in self.spark.sql(sql).collect()]

    def warm_up(self, statements: list[Statement]) -> None:
        if statements in practised:
            return
        table = self.table
        if not practised:
            sample = self.spark.sql(f"SELECT * FROM {table} TABLESAMPLE (2 PERCENT)")
            sample.localCheckpoint().createGlobalTempView("sample")
        practised.append(statements)
        for number in range(WARM_UPS):
            name = f"warm_{number}"
            with tempfile.TemporaryDirectory(dir=self.home) as folder:
                self.table = f"delta.`{folder}`" if self.format == "delta" else f"lake.db.{name}"
                clauses = self.create_clauses(rows="SELECT * FROM global_temp.sample")
                self.spark.sql(f"CREATE TABLE {self.table} {clauses}")
                for statement in statements[:WARM_UP_STATEMENTS]:
                    self.run(statement)
            shutil.rmtree(self.folder.with_name(name), ignore_errors=True)
        self.table = table

    def process_id(self) -> int:
        jvm = cast(Any, self.spark.sparkContext._jvm)
        return int(jvm.java.lang.ProcessHandle.current().pid())


ENGINE = Spark
