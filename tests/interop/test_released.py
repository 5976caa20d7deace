"""What each release stored opens whole, and goes on working. `tests/released` has it.

ROWMARK_UPDATE=1 adds the present version's archive if there is none. An archive is never changed.
Iceberg records absolute paths, so its tables lie in S3, where those are the same on any machine.
"""

import json
import os
from datetime import datetime
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

import rowmark
from harness.rowmark import PROJECT
from harness.stores import RealS3, Script

FOLDER = PROJECT / "tests/released"
TABLES = {
    "v2": "LOCATION '{url}/v2' TBLPROPERTIES ('format-version' = '2', {properties})",
    "v3": "LOCATION '{url}/v3' TBLPROPERTIES ({properties})",
    "log": "USING delta TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true', {properties})",
}
PROPERTIES = "'rowmark.audit.key-columns' = 'id', 'rowmark.stream.tombstone-retention' = 'forever'"
WHY = "reason => 'asked', requested_by => 'dpo'"
QUERIES = [
    "SELECT * FROM shop.{} ORDER BY id",
    "SELECT * FROM shop.{}.audit",
    "SELECT snapshot_id, operation FROM shop.{}.snapshots",
    "CALL system.audit('shop.{}', key => map('id', '1'))",
    "CALL system.erasures('shop.{}')",
    "CALL system.health_history('shop.{}')",
]
# These change with time alone.
FLEETING = {"is_overdue"}


def site(folder, version):
    s3 = RealS3()
    s3.path = f"{s3.path.partition('/')[0]}/released/{version}"
    s3.url = f"s3://{s3.path}"
    s3.files.delete_dir_contents(s3.path, missing_dir_ok=True)
    return s3, Script(folder, s3.properties, {"ROWMARK_SECRET": "the secret of every release"})


def apply(folder, table, events, batch):
    file = folder / "events.csv"
    file.write_text("\n".join(["id,name,seq,op", *events]))
    return f"CALL system.apply('shop.{table}', '{file}', 'id', 'seq', 'op', batch_id => '{batch}')"


def key_list(folder):
    file = folder / "keys.csv"
    file.write_text("id\n20\n21\n")
    return file


def answers(script):
    return script.run(*(query.format(table) for table in TABLES for query in QUERIES))


def record(folder, archive):
    s3, script = site(folder, archive.stem)
    script.run("CREATE NAMESPACE shop")
    for table, clauses in TABLES.items():
        clauses = clauses.format(url=s3.url, properties=PROPERTIES)
        script.run(
            f"CREATE TABLE shop.{table} (id INT, name STRING, seq INT) {clauses}",
            "SET rowmark.audit.ticket = 'T-1'",
            apply(folder, table, [f"{n},person {n},1,I" for n in range(1, 30)], "first"),
            f"CALL system.erase('shop.{table}', 'id = 3', {WHY}, now => true)",
        )
        script.run(
            apply(folder, table, ["1,renamed,5,U", "2,,5,D"], "second"),
            f"CALL system.erase('shop.{table}', 'id = 4', {WHY})",
            f"CALL system.erase('shop.{table}', keys => '{key_list(folder)}', {WHY})",
            f"CALL system.health('shop.{table}', probe => true)",
        )
    with ZipFile(archive, "x", ZIP_DEFLATED) as zipped:
        zipped.writestr("answers.json", json.dumps(answers(script), indent=1))
        for file in [folder / "catalog.db", *(folder / "shop").rglob("*")]:
            zipped.write(file, f"warehouse/{file.relative_to(folder)}")
        for name in s3.sizes():
            zipped.writestr(f"s3/{name}", s3.files.open_input_file(f"{s3.path}/{name}").read())


def restore_commit_times(warehouse, recorded):
    """The time of a Delta commit is that of its file, which unpacking does not keep."""
    audit = recorded[list(TABLES).index("log") * len(QUERIES) + 1]
    for commit in audit:
        millis = round(datetime.fromisoformat(commit["committed_at"]).timestamp() * 1000)
        for file in warehouse.glob(f"shop/log/_delta_log/{commit['version'] or 0:020}.json"):
            os.utime(file, ns=(millis * 10**6,) * 2)


def test_this_version_has_its_archive(tmp_path):
    archive = FOLDER / f"{rowmark.__version__}.zip"
    if os.environ.get("ROWMARK_UPDATE") and not archive.exists():
        FOLDER.mkdir(exist_ok=True)
        record(tmp_path, archive)
    assert archive.exists()


@pytest.mark.parametrize("archive", sorted(FOLDER.glob("*.zip")), ids=lambda it: it.stem)
def test_a_release_opens_whole_and_goes_on(tmp_path, archive):
    s3, script = site(tmp_path / "warehouse", archive.stem)
    with ZipFile(archive) as zipped:
        zipped.extractall(tmp_path)
        s3.put({it[3:]: zipped.read(it) for it in zipped.namelist() if it.startswith("s3/")})

    recorded = json.loads((tmp_path / "answers.json").read_text())
    restore_commit_times(tmp_path / "warehouse", recorded)
    for now, then in zip(answers(script), recorded, strict=True):
        assert then
        for row, old in zip(now, then, strict=True):
            assert row.items() >= {key: old[key] for key in old.keys() - FLEETING}.items()

    for table in TABLES:
        script.run(apply(tmp_path, table, ["5,repeated batch,9,U"], "second"))
        script.run(
            apply(
                tmp_path,
                table,
                ["2,late,4,U", "3,erased,9,U", "4,hidden,9,U", "6,new,9,U"],
                "third",
            )
        )
        rows = script.rows(f"SELECT id, name FROM shop.{table} WHERE id <= 6 ORDER BY id")
        assert rows == [(1, "renamed"), (5, "person 5"), (6, "new")]
        requests = script.run(f"CALL system.erasures('shop.{table}', complete => true)")[0]
        assert [it["state"] for it in requests] == ["verified"] * 3
        subjects = ["'id = 3'", "'id = 4'", f"keys => '{key_list(tmp_path)}'"]
        for request, subject in zip(requests, subjects, strict=True):
            script.run(f"CALL system.verify('shop.{table}', '{request['request']}', {subject})")
