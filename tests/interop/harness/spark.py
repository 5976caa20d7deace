"""Real Spark with Iceberg, on loopback, with rowmark's embedded catalog as its own."""

import os
import sys
import time
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from harness.rowmark import PROJECT

PEERS = Path(os.environ.get("ROWMARK_PEERS", PROJECT / ".peers")).resolve()


class Spark:
    """Answers `sql` as `Rowmark` does, so that a test can hand a statement to either."""

    def __init__(self, warehouse: Path, scratch: Path) -> None:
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
        settings = _process_settings(jars, scratch) | _sql_settings(warehouse)
        self.session = SparkSession.builder.config(map=dict(settings)).getOrCreate()
        self.session.sparkContext.setLogLevel("OFF")

    def sql(self, statement: str) -> list[dict[str, Any]]:
        """Runs one statement, and returns its rows as Python values."""
        return [row.asDict(recursive=True) for row in self.session.sql(statement).collect()]

    def close(self) -> None:
        self.session.stop()


def _process_settings(jars: list[str], scratch: Path) -> dict[str, str]:
    return {
        "spark.master": "local[1]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.driver.extraClassPath": os.pathsep.join(jars),
        # Many tiny queries: starting quickly matters more than peak speed.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        " -XX:ReservedCodeCacheSize=256m -Duser.timezone=UTC -Dfile.encoding=UTF-8",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(scratch),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }


def _sql_settings(warehouse: Path) -> dict[str, str]:
    return {
        "spark.sql.ansi.enabled": "true",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.defaultCatalog": "local",
        "spark.sql.catalog.local": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.local.type": "jdbc",
        "spark.sql.catalog.local.uri": f"jdbc:sqlite:{warehouse}/catalog.db",
        "spark.sql.catalog.local.warehouse": str(warehouse),
        "spark.sql.catalog.local.jdbc.schema-version": "V1",
        "spark.sql.catalog.local.cache-enabled": "false",
    }
