"""After an erasure no file has the subject, as other decoders see it, and other engines go on."""

import json
import os
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.delta.lake import DeltaLake, DeltaTable
from harness.lake import Lake, Table
from harness.readers import open_pyiceberg
from harness.row_delta import RowDelta, delete_equal
from harness.rowmark import PATIENCE_SECONDS, Rowmark, binary
from harness.scanner import places_with
from harness.spark import IcebergSpark

MARKER = "QZXJ"
WHERE = ["--where", f"who = 'u{MARKER}'"]
ERASE = [*WHERE, "--reason", "asked", "--requested-by", "dpo", "--now"]
FORMATS = ["v2", "v3", "delta", "delta-feed"]
COLUMNS = "(id INT, who STRING, note STRING, region STRING)"

# The marker stands between, below and above the other notes of a file, and in a partition.
HISTORY = [
    "INSERT INTO {t} VALUES (10, 'ann', 'first', 'eu')",
    "INSERT INTO {t} VALUES (11, 'bob', 'a', 'eu'), (1, 'u{m}', 'm{m}', 'eu'),"
    " (12, 'zoe', 'z', 'eu')",
    "INSERT INTO {t} VALUES (2, 'u{m}', '!{m}', 'us'), (13, 'cy', 'm', 'us'),"
    " (3, 'u{m}', '~{m}', 'us')",
    "INSERT INTO {t} VALUES (4, 'u{m}', 'x', 'r{m}'), (7, 'u{m}', 'y', 'r{m}')",
    "INSERT INTO {t} VALUES (5, 'u{m}', 'old{m}', 'eu'), (6, 'u{m}', 'dead{m}', 'eu'),"
    " (14, 'di', 'kept', 'eu'), (15, 'ed', 'deleted', 'eu')",
    "UPDATE {t} SET note = 'new' WHERE note = 'old{m}'",
    "DELETE FROM {t} WHERE note = 'dead{m}' OR id IN (7, 15)",
    "INSERT INTO {t} VALUES (16, 'flo', 'last', 'us')",
]
OTHERS = [
    (10, "ann", "first", "eu"),
    (11, "bob", "a", "eu"),
    (12, "zoe", "z", "eu"),
    (13, "cy", "m", "us"),
    (14, "di", "kept", "eu"),
    (16, "flo", "last", "us"),
]


@dataclass
class Site:
    """A warehouse with one table."""

    folder: Path
    table: Table | DeltaTable

    def fill(self, by="rowmark"):
        for statement in HISTORY:
            self.table.lake.engine(by).sql(statement.format(t=self.table, m=MARKER))

    def command(self, name, *arguments):
        flags = ["--warehouse", str(self.folder), "--output", "json"]
        return [str(binary()), *flags, name, str(self.table), *arguments]

    def run(self, *arguments):
        command = self.command(*arguments)
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)

    def rows(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def assert_erased(self, others=OTHERS):
        assert places_with(MARKER, self.folder) == []
        assert {request["state"] for request in self.rows("erasures")} == {"verified"}
        spark = self.table.lake.spark
        if isinstance(self.table, DeltaTable):
            spark.forget_tables()
        assert self.table.rows("spark") == self.table.rows("rowmark")
        spark.sql(f"UPDATE {self.table} SET note = 'again' WHERE id = 11")
        self.table.assert_rows([(11, "bob", "again", "eu"), *(r for r in others if r[0] != 11)])


@pytest.fixture
def create(tmp_path, jvm, delta_spark, duckdb):
    folder = tmp_path / "warehouse"
    with closing(Rowmark(folder)) as rowmark:
        rowmark.sql("CREATE NAMESPACE db")

        def create(table_format, by="rowmark", partitioning="PARTITIONED BY (region)"):
            if table_format.startswith("delta"):
                properties = {
                    "delta.checkpointInterval": 3,
                    "delta.enableChangeDataFeed": str(table_format == "delta-feed").lower(),
                }
                delta = DeltaLake(rowmark, delta_spark, duckdb, folder)
                return Site(
                    folder, delta.create(COLUMNS, partitioning, properties=properties, by=by)
                )
            lake = Lake(rowmark, IcebergSpark(jvm, folder), duckdb, pyiceberg)
            table = lake.create(
                f"{COLUMNS} {partitioning}",
                version=int(table_format[1]),
                # With it, Spark names partitions in the metadata file.
                properties={"write.summary.partition-limit": 10},
                by=lake.engine(by),
            )
            return Site(folder, table)

        with closing(open_pyiceberg(folder)) as pyiceberg:
            yield create
    delta_spark.forget_tables()


def kind_of(path):
    if path.suffix == ".parquet":
        kinds = ["_change_data", "checkpoint", "deletes"]
        return next(
            (kind for kind in kinds if kind in f"{path.parent.parent.name}/{path.name}"), "data"
        )
    return "manifest list" if path.name.startswith("snap-") else path.suffix


def expected_kinds(table_format):
    return {
        "v2": {"data", "deletes", ".avro", "manifest list"},
        "v3": {"data", ".puffin", ".avro", "manifest list"},
        "delta": {"data", ".json", "checkpoint"},
        "delta-feed": {"data", ".json", "checkpoint", "_change_data"},
    }[table_format]


@pytest.mark.parametrize("by", ["rowmark", "spark"])
@pytest.mark.parametrize("table_format", FORMATS)
def test_no_file_has_the_marker_and_verify_finds_any_that_comes_back(create, table_format, by):
    site = create(table_format, by)
    site.fill(by)
    marked = {
        path: path.read_bytes() for path in places_with(MARKER, site.folder) if path.is_file()
    }
    assert set(map(kind_of, marked)) >= expected_kinds(table_format)

    (request,) = site.rows("erase", *ERASE)
    assert (request["state"], request["num_rows"]) == ("verified", 5)
    assert places_with(MARKER, site.folder) == []

    verify = ["verify", request["request"], *WHERE]
    for path in {kind_of(path): path for path in marked if not path.exists()}.values():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(marked[path])
        result = site.run(*verify)
        assert result.returncode == 1, path
        report = json.loads(result.stdout)
        assert any(it["section"] == "remains" and path.name in it["item"] for it in report), path
        path.unlink()
        if not any(path.parent.iterdir()):
            os.removedirs(path.parent)

    assert site.rows(*verify)[0]["item"] == "passed"
    site.assert_erased()


@pytest.mark.parametrize("table_format", ["v2", "v3"])
def test_the_delete_files_of_a_streaming_engine_go_too(create, table_format):
    site = create(table_format, partitioning="")
    site.fill()
    delete_equal(site.table, who=[f"u{MARKER}", "flo"])
    delete_equal(site.table, note=[f"m{MARKER}", "first"])
    if table_format == "v2":
        row = {"id": 8, "who": f"u{MARKER}", "note": "n", "region": "eu"}
        with RowDelta(site.table) as commit:
            file = commit.add_rows({name: [value] for name, value in row.items()})
            commit.delete_positions(file, [0], rows=[row])

    site.rows("erase", *ERASE)
    site.assert_erased([row for row in OTHERS if row[0] not in (10, 16)])


def files(folder):
    return {f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names}


def kill_after(site, state, changes):
    """Kills an erasure once it has reached `state`, and so many more files have come or gone."""
    old = files(site.folder)
    with subprocess.Popen(site.command("erase", *ERASE), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and f"/{state}." not in str(files(site.folder) - old):
            pass
        before = files(site.folder)
        while process.poll() is None and len(files(site.folder) ^ before) < changes:
            pass
        process.kill()
        return process.wait() == -9


@pytest.mark.parametrize("table_format", FORMATS)
def test_an_erasure_goes_on_after_a_kill_at_each_step(create, table_format):
    killed = set()
    for state in "verified", "cleaned", "purged", "hidden", "authorised":
        for changes in [0] if state in ("verified", "cleaned") else [0, 2, 4]:
            site = create(table_format)
            site.fill()
            if kill_after(site, state, changes):
                killed.add(state)
            result = site.run("erasures", "--complete")
            if result.returncode != 0:
                # What a killed commit leaves behind looks like a running writer's.
                assert "may belong to a writer" in result.stderr
                for file in files(site.folder):
                    os.utime(file, (time.time() - 4 * 86400,) * 2)
                site.rows("erasures", "--complete")
            assert places_with(MARKER, site.folder) == [], (state, changes)
            assert len(site.table.rows("rowmark")) == len(OTHERS)
    assert killed >= {"authorised", "hidden", "purged"}
    site.assert_erased()
