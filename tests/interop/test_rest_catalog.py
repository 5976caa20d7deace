"""Tables in Iceberg's own REST catalog server, which PyIceberg uses too."""

import json

import pyarrow as pa
import pytest

from harness.catalogs import rows_of
from harness.gateway import Response, answer, refusal
from harness.rowmark import RowmarkError


def test_pyiceberg_reads_every_kind_of_commit(rest, version):
    t = rest.t
    rest.create_counters(version)
    first = rest.table().metadata.current_snapshot_id
    rest.rowmark.run(
        f"DELETE FROM {t} WHERE id = 0",
        f"ALTER TABLE {t} ADD COLUMN note STRING",
        f"ALTER TABLE {t} ADD PARTITION FIELD n",
        f"ALTER TABLE {t} WRITE ORDERED BY id DESC",
        f"ALTER TABLE {t} SET TBLPROPERTIES ('kept' = '1', 'gone' = '2')",
        f"ALTER TABLE {t} UNSET TBLPROPERTIES ('gone')",
        f"UPDATE {t} SET n = 5, note = 'changed' WHERE id = 1",
        f"ALTER TABLE {t} CREATE TAG release RETAIN 7 DAYS",
        f"ALTER TABLE {t} CREATE BRANCH audit",
        f"INSERT INTO {t}.branch_audit VALUES (7, 7, 'aside')",
        f"OPTIMIZE {t}",
    )
    table, rows = rest.table(), [(1, 5, "changed"), (2, 0, None)]
    assert rows_of(table) == rows
    assert rows_of(table, table.refs()["audit"].snapshot_id) == [*rows, (7, 7, "aside")]
    assert table.refs()["release"].max_ref_age_ms == 7 * 24 * 3600 * 1000
    assert [field.name for field in table.spec().fields] == ["n"]
    assert [field.source_id for field in table.sort_order().fields] == [1]
    assert (table.properties["kept"], "gone" in table.properties) == ("1", False)

    rest.rowmark.run(f"CALL system.rollback_to_snapshot('{t}', {first})")
    assert rest.rows() == [(0, 0, None), (1, 0, None), (2, 0, None)]

    rest.rowmark.run(
        f"ALTER TABLE {t} DROP TAG release",
        f"ALTER TABLE {t} DROP BRANCH audit",
        f"CREATE OR REPLACE TABLE {t} PARTITIONED BY (word) AS SELECT 'new' AS word",
        f"CALL system.expire_snapshots('{t}', current_timestamp() + INTERVAL 1 DAY,"
        " clean_expired_metadata => true)",
    )
    metadata = rest.table().metadata
    assert rest.rows() == [("new",)]
    assert list(metadata.refs) == ["main"]
    kept = metadata.snapshots, metadata.schemas, metadata.partition_specs
    assert [len(them) for them in kept] == [1, 1, 1]
    assert len([name for name in rest.s3.sizes() if "/data/" in name]) == 1


def test_a_table_of_pyiceberg_is_changed_and_upgraded(rest):
    ids = pa.table({"id": [1, 2, 3]})
    rest.pyiceberg.create_table(rest.t, ids.schema, properties={"format-version": "1"}).append(ids)
    rest.rowmark.run(
        f"DELETE FROM {rest.t} WHERE id = 1",
        f"ALTER TABLE {rest.t} SET TBLPROPERTIES ('format-version' = '3')",
        f"UPDATE {rest.t} SET id = 4 WHERE id = 2",
    )
    assert (rest.rows(), rest.table().format_version) == ([(3,), (4,)], 3)


def test_a_new_table_gets_only_the_defaults_that_are_configured(rest):
    rest.rowmark.run(f"CREATE TABLE {rest.t} (id INT)")
    keys = {"table-default.format-version": 3, "table-default.team": "a", "table-default.b": "c"}
    rest.through_gateway(keys).run(f"CREATE TABLE {rest.t}2 (id INT) TBLPROPERTIES ('b' = 'own')")
    plain, given = rest.table("t"), rest.table("t2")
    assert (plain.format_version, "write.delete.mode" in plain.properties) == (2, False)
    assert given.format_version == 3
    assert (given.properties["team"], given.properties["b"]) == ("a", "own")


def test_a_table_whose_query_fails_is_never_listed(rest):
    with pytest.raises(RowmarkError, match=r"(?i)division by zero"):
        rest.rowmark.run(f"CREATE TABLE {rest.t} AS SELECT 1 / (id - 2) AS v FROM range(3)")
    assert rest.pyiceberg.list_tables(rest.namespace) == []


def test_a_catalog_that_stages_nothing_creates_only_empty_tables(rest):
    rowmark = rest.through_gateway({"stage-create": False})
    with pytest.raises(RowmarkError, match="cannot create a table together with its rows"):
        rowmark.run(f"CREATE TABLE {rest.t} AS SELECT 1 AS id")
    rowmark.run(
        f"CREATE TABLE {rest.t} (id INT) PARTITIONED BY (id) TBLPROPERTIES ('sort-order' = 'id')",
        f"INSERT INTO {rest.t} VALUES (1)",
        f"CREATE OR REPLACE TABLE {rest.t} AS SELECT id + 1 AS id FROM {rest.t}",
    )
    assert rest.rows() == [(2,)]
    assert not any(b'"stage-create":true' in request.body for request in rest.gateway.requests)


def test_names_nest_ignore_case_and_are_listed_in_pages(rest):
    top, rowmark = rest.namespace, rest.through_gateway({"rest-page-size": 2})
    names = ["Mixed", "a b", "c+d", "e?f", "é"]
    rowmark.run(
        f"CREATE NAMESPACE {top}.`In ner`",
        *(f"CREATE TABLE {top}.`in NER`.`{name}` (id INT)" for name in names),
        f"INSERT INTO lake.{top.upper()}.`IN NER`.mixed VALUES (1)",
        f"ALTER TABLE {top}.`In ner`.mixed RENAME TO {top}.t",
    )
    rest.gateway.requests.clear()
    assert [row[1] for row in rowmark.rows(f"SHOW TABLES IN {top}.`In ner`")] == names[1:]
    assert len([it for it in rest.gateway.requests if "pageToken" in it.query]) >= 2
    assert rowmark.rows(f"SHOW NAMESPACES IN {top}") == [(f"{top}.`In ner`",)]
    assert rest.rows() == [(1,)]

    rowmark.run(f"DROP NAMESPACE {top} CASCADE")
    assert (top,) not in rest.pyiceberg.list_namespaces()


def test_a_name_cannot_reach_another_address(rest):
    for statement in ("DROP TABLE {}.`..`", "CREATE TABLE {}.`..` (id INT)"):
        with pytest.raises(RowmarkError, match=r"no table|not possible"):
            rest.rowmark.run(statement.format(rest.namespace))
    assert {request.method for request in rest.gateway.requests} == {"GET"}


def test_the_config_call_sets_the_prefix_the_properties_and_the_endpoints(rest):
    def handle(request):
        assert request.headers["x-realm"] == "ours"
        if request.path == "/v1/config":
            assert request.query == {"warehouse": "main house"}
            endpoints = rest.gateway.forward(request).json()["endpoints"]
            return answer(
                {
                    "defaults": {"table-default.a": "catalog", "table-default.b": "catalog"},
                    "overrides": {"prefix": "houses/1", "table-default.c": "catalog"},
                    "endpoints": [it for it in endpoints if "rename" not in it],
                }
            )
        assert request.path.startswith("/v1/houses/1/")
        request.target = request.target.replace("houses/1/", "")
        return rest.gateway.forward(request)

    rest.gateway.handle = handle
    keys = {"warehouse": "main house", "header.X-Realm": "ours", "prefix": "overridden"}
    rowmark = rest.through_gateway(keys | {"table-default.b": "file", "table-default.c": "file"})
    rowmark.run(f"CREATE TABLE {rest.t} AS SELECT 1 AS id")
    assert [rest.table().properties[key] for key in "abc"] == ["catalog", "file", "catalog"]
    with pytest.raises(RowmarkError, match="does not offer POST tables/rename"):
        rowmark.run(f"ALTER TABLE {rest.t} RENAME TO u")


def test_levels_are_joined_by_a_unit_separator_unless_the_catalog_names_another(rest):
    def handle(request):
        if request.path == "/v1/config":
            return answer({"defaults": {}, "overrides": {}})
        assert "%2E" not in request.target
        request.target = request.target.replace("%1F", "%2E")
        return rest.gateway.forward(request)

    rest.gateway.handle = handle
    inner = f"{rest.namespace}.a.b"
    rest.rowmark.run(f"CREATE NAMESPACE {inner}", f"CREATE TABLE {inner}.t AS SELECT 1 AS id")
    assert rest.rowmark.rows(f"SHOW NAMESPACES IN {rest.namespace}.a") == [(inner,)]
    assert rows_of(rest.pyiceberg.load_table(f"{inner}.t")) == [(1,)]


def test_a_dropped_table_is_registered_once_and_then_purged(rest):
    rest.create_counters()
    register = f"CALL system.register_table('{rest.t}{{}}', '{rest.table().metadata_location}')"
    rest.rowmark.run(f"DROP TABLE {rest.t}", register.format(2))
    assert len(rest.rows("t2")) == 3
    with pytest.raises(RowmarkError, match=f"the table {rest.t}2 is at"):
        rest.rowmark.run(register.format(3))
    rest.rowmark.run(f"DROP TABLE {rest.t}2 PURGE")
    assert (rest.s3.sizes(), rest.pyiceberg.list_tables(rest.namespace)) == ({}, [])


def test_a_purge_spares_files_outside_the_tables_folders(rest):
    rest.create_counters(
        2,
        f"ALTER TABLE {rest.t} SET TBLPROPERTIES ('write.data.path' = '{rest.s3.url}/shared')",
        f"INSERT INTO {rest.t} VALUES (9, 9)",
        f"ALTER TABLE {rest.t} UNSET TBLPROPERTIES ('write.data.path')",
    )
    rest.rowmark.run(f"DROP TABLE {rest.t} PURGE")
    assert [name.split("/")[0] for name in rest.s3.sizes()] == ["shared"]


def test_orphan_removal_spares_the_files_of_other_tables_in_every_catalog(rest):
    def inside(name):
        return f"TBLPROPERTIES ('write.data.path' = '{rest.s3.url}/t/{name}') AS SELECT 1 AS id"

    rest.create_counters()
    rest.rowmark.run(
        f"CREATE TABLE {rest.t}2 {inside('a')}", f"CREATE TABLE local.default.u {inside('b')}"
    )
    rest.s3.put({"t/data/orphan.parquet": b"rows"})
    removal = (
        "SET rowmark.retention_check = false",
        f"CALL system.remove_orphan_files('{rest.t}', current_timestamp() + INTERVAL 1 DAY)",
    )

    def hide_neighbour(request):
        is_neighbour = request.path.endswith(f"{rest.namespace}/tables/t2")
        return Response(418) if is_neighbour else rest.gateway.forward(request)

    rest.gateway.handle = hide_neighbour
    with pytest.raises(RowmarkError, match="cannot tell whether other tables use the folders"):
        rest.rowmark.run(*removal)
    rest.gateway.handle = rest.gateway.forward
    assert rest.rowmark.rows(*removal) == [(f"{rest.s3.url}/t/data/orphan.parquet",)]
    assert rest.rows("t2") == rest.rowmark.rows("SELECT * FROM local.default.u") == [(1,)]


def test_reads_are_repeated_but_a_change_without_an_answer_is_unknown(rest):
    rest.create_counters()
    failures = [refusal(503), None, refusal(429)]

    def handle(request):
        if request.method == "GET" and failures:
            return failures.pop()
        response = rest.gateway.forward(request)
        return None if request.method == "DELETE" else response

    rest.gateway.handle = handle
    with pytest.raises(RowmarkError, match="may or may not have happened"):
        rest.rowmark.run(f"DROP TABLE {rest.t}")
    assert failures == []
    assert [request.method for request in rest.gateway.requests].count("DELETE") == 1


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (Response(200, b"<html>Welcome</html>"), "not with the JSON that was expected"),
        (refusal(404, "no such warehouse"), "no such warehouse"),
        (Response(302, headers={"location": "/elsewhere"}), "302 Found"),
    ],
)
def test_something_that_is_no_catalog_is_not_taken_for_an_empty_one(rest, response, message):
    rest.gateway.handle = lambda _: response
    with pytest.raises(RowmarkError, match=message):
        rest.rowmark.run(f"DROP TABLE IF EXISTS {rest.t}")
    assert [request.path for request in rest.gateway.requests] == ["/v1/config"]


def test_a_table_whose_scans_the_catalog_must_plan_is_refused(rest):
    def handle(request):
        response = rest.gateway.forward(request)
        if request.path.endswith("/tables/t"):
            loaded = response.json() | {"config": {"scan-planning-mode": "server"}}
            response.body = json.dumps(loaded).encode()
        return response

    rest.create_counters()
    rest.gateway.handle = handle
    with pytest.raises(RowmarkError, match="only its catalog may plan scans"):
        rest.rowmark.run(f"SELECT * FROM {rest.t}")


def test_a_delta_table_is_refused(rest):
    with pytest.raises(RowmarkError, match="holds only Iceberg tables"):
        rest.rowmark.run(f"CREATE TABLE {rest.t} (id INT) USING delta")


def test_a_namespace_that_cannot_be_listed_keeps_no_other_from_maintenance(rest):
    rest.create_counters(3, f"DELETE FROM {rest.t} WHERE id = 0")
    rest.pyiceberg.create_namespace((rest.namespace, "closed"))
    rest.gateway.handle = lambda request: (
        refusal(403) if request.path.endswith("closed/tables") else rest.gateway.forward(request)
    )
    with pytest.raises(RowmarkError, match=f"cannot list lake.{rest.namespace}.closed"):
        rest.rowmark.run(f"CALL system.maintain('{rest.namespace}')")
    assert rest.rival.rows(f"SELECT live_rows, dead_rows FROM {rest.t}.health") == [(2, 0)]
