"""Real Spark on loopback: one JVM, with one session for Iceberg and another for Delta."""

import os
import sys
import time
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from harness.rowmark import PROJECT

PEERS = Path(os.environ.get("ROWMARK_PEERS", PROJECT / ".peers")).resolve()


def start_jvm(scratch: Path) -> SparkContext:
    jars = sorted(str(jar) for jar in PEERS.glob("jars/*.jar"))
    if not jars:
        raise FileNotFoundError(f"{PEERS} has no jars: run scripts/install-peers")
    os.environ.update(
        JAVA_HOME=str(PEERS / "java"),
        PYSPARK_PYTHON=sys.executable,
        SPARK_LOCAL_IP="127.0.0.1",
        # PySpark returns timestamps in the zone of this process.
        TZ="UTC",
    )
    os.environ.pop("SPARK_HOME", None)
    time.tzset()
    context = SparkContext(conf=SparkConf().setAll(list(_process_settings(jars, scratch).items())))
    context.setLogLevel("OFF")
    return context


class Spark:
    """Answers `sql` as `Rowmark` does, so that a test can hand a statement to either.

    A session has one format's extension only, so that neither changes what the other's SQL means.
    """

    def __init__(self, context: SparkContext, extension: str, settings: dict[str, str]) -> None:
        self.jvm = cast(Any, context._jvm)
        builder = self.jvm.org.apache.spark.sql.classic.SparkSession.builder()
        session = builder.withExtensions(getattr(self.jvm, extension)()).create()
        self._session = SparkSession(context, session, settings)

    @property
    def session(self) -> SparkSession:
        """Both formats look for the session in globals, so whoever uses it sets them."""
        sessions = self.jvm.org.apache.spark.sql.classic.SparkSession
        sessions.setActiveSession(self._session._jsparkSession)
        sessions.setDefaultSession(self._session._jsparkSession)
        return self._session

    def sql(self, statement: str) -> list[dict[str, Any]]:
        """Runs one statement, and returns its rows as Python values."""
        return [row.asDict(recursive=True) for row in self.session.sql(statement).collect()]

    def arrow(self, query: str) -> pa.Table:
        """For values that `sql` cannot return: the year 1, and maps with arrays as keys."""
        return self.session.sql(query).toArrow()


class IcebergSpark(Spark):
    """Has rowmark's embedded catalog as its own."""

    def __init__(self, context: SparkContext, warehouse: Path) -> None:
        settings = {
            "spark.sql.defaultCatalog": "local",
            "spark.sql.catalog.local": "org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.catalog.local.type": "jdbc",
            "spark.sql.catalog.local.uri": f"jdbc:sqlite:{warehouse}/catalog.db",
            "spark.sql.catalog.local.warehouse": str(warehouse),
            "spark.sql.catalog.local.jdbc.schema-version": "V1",
            "spark.sql.catalog.local.cache-enabled": "false",
        }
        extension = "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
        super().__init__(context, extension, settings)


class DeltaSpark(Spark):
    """Names its tables by path. Settings that would change what Delta writes are left alone."""

    def __init__(self, context: SparkContext) -> None:
        settings = {
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            # On tiny tables the time goes into plans, generated code and empty tasks.
            "spark.databricks.delta.merge.materializeSource": "none",
            "spark.databricks.delta.snapshotPartitions": "1",
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
            "spark.sql.constraintPropagation.enabled": "false",
            "spark.sql.maxPlanStringLength": "0",
            "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
            "spark.sql.ui.explainMode": "simple",
        }
        super().__init__(context, "io.delta.sql.DeltaSparkSessionExtension", settings)

    def forget_tables(self) -> None:
        """Spark builds on the state that it last saw of a log. This leaves it only the files."""
        self.jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()


def _process_settings(jars: list[str], scratch: Path) -> dict[str, str]:
    return {
        "spark.master": "local[1]",
        "spark.app.name": "rowmark-tests",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.driver.extraClassPath": os.pathsep.join(jars),
        "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -Xms2g -XX:MetaspaceSize=512m"
        " -XX:ReservedCodeCacheSize=512m -Duser.timezone=UTC -Dfile.encoding=UTF-8",
        "spark.broadcast.compress": "false",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.ansi.enabled": "true",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(scratch),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
