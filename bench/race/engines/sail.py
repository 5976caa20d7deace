"""Sail, as a Spark Connect server within this process."""

from importlib.metadata import version

from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession

from engines import CannotError, Engine, Rows
from statements import Purge, Statement


class Sail(Engine):
    def start(self) -> str:
        self.server = SparkConnectServer("127.0.0.1", 0)
        self.server.start()
        address = f"sc://127.0.0.1:{self.server.listening_address[1]}"
        self.spark = SparkSession.builder.remote(address).create()
        for name in self.data.sources:
            self.spark.read.parquet(str(self.data.source(name))).createOrReplaceTempView(name)
        return version("pysail")

    def load(self) -> None:
        self.spark.sql(f"CREATE TABLE t {self.create_clauses(self.location)}").collect()

    def adopt(self) -> None:
        pass

    def attach(self) -> None:
        using = "delta" if self.format == "delta" else "iceberg"
        self.spark.sql(f"CREATE TABLE IF NOT EXISTS t USING {using} {self.location}").collect()

    def run(self, statement: Statement) -> Rows:
        if isinstance(statement, Purge):
            raise CannotError
        return [tuple(row) for row in self.spark.sql(statement.sql("t")).collect()]

    @property
    def location(self) -> str:
        return f"LOCATION '{self.url}'"


ENGINE = Sail
