"""The binary that $ROWMARK names, over two pipes."""

import json
import os
import subprocess

from engines import Engine, Rows
from statements import Purge, Statement


class Rowmark(Engine):
    def start(self) -> str:
        binary, pipe = os.environ["ROWMARK"], subprocess.PIPE
        command = [binary, "--warehouse", str(self.home / "catalog"), "--output", "json", "sql"]
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        for name in self.data.sources:
            rows = f"SELECT * FROM parquet.`{self.data.source(name)}`"
            self.sql(f"CREATE TEMPORARY VIEW {name} AS {rows}")
        return subprocess.check_output([binary, "--version"], text=True).split()[-1]

    def load(self) -> None:
        location = f"LOCATION '{self.url}'" if self.bucket else ""
        self.sql(f"CREATE TABLE t {self.create_clauses(location)}")

    def adopt(self) -> None:
        if self.format == "delta":
            self.sql(f"CREATE TABLE t USING delta LOCATION '{self.folder}'")
        else:
            self.sql(f"CALL system.register_table('default.t', '{self.latest_metadata()}')")

    def run(self, statement: Statement) -> Rows:
        if isinstance(statement, Purge):
            return self.sql("REORG TABLE t APPLY (PURGE)")
        return self.sql(statement.sql("default.t"))

    def process_id(self) -> int:
        return self.process.pid

    def close(self) -> None:
        self.process.communicate()

    def sql(self, text: str) -> Rows:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        print(f"{text};", file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer.endswith("]\n"):
            raise RuntimeError(f"rowmark failed on: {text}")
        return [tuple(row.values()) for row in json.loads(answer, parse_float=str)]


ENGINE = Rowmark
