"""Deletion vectors and position-delete files: the right positions, in the right files."""

import pytest

from harness.lake import COPY_ON_WRITE, tblproperties, write_modes
from harness.layout import POSITION_DELETES, is_vector, read_positions
from harness.row_delta import RowDelta, delete_equal


def rows(*ids):
    return [(id_, f"v{id_}") for id_ in ids]


def insert(engine, table, *ids):
    """Adds one file with these ids in this order, and returns its path."""
    engine.sql(f"INSERT INTO {table} VALUES {', '.join(map(str, rows(*ids)))}")
    return table.layout().paths()[-1]


def test_a_delete_writes_only_the_kind_of_delete_file_that_the_version_allows(
    lake, rowmark, version
):
    t = lake.create(version=version)
    first, second = insert(rowmark, t, 1, 2, 3), insert(rowmark, t, 4, 5, 6)

    rowmark.sql(f"DELETE FROM {t} WHERE id IN (2, 4, 6)")

    t.assert_rows(rows(1, 3, 5))
    layout = t.layout()
    assert layout.paths() == [first, second]
    assert layout.dead_positions() == {first: {1}, second: {0, 2}}
    assert {is_vector(file) for file in layout.files(POSITION_DELETES)} == {version == 3}
    if version == 3:
        assert len(set(layout.paths(POSITION_DELETES))) == 1


def test_a_delete_that_covers_a_whole_file_touches_only_metadata(lake, rowmark, version, mode):
    t = lake.create(version=version, mode=mode)
    insert(rowmark, t, 1, 2, 3)
    kept = insert(rowmark, t, 4, 5)

    rowmark.sql(f"DELETE FROM {t} WHERE id <= 3")

    t.assert_rows(rows(4, 5))
    assert t.layout().paths() == [kept]
    assert t.layout().files(POSITION_DELETES) == []


def test_a_file_goes_with_its_last_row_and_takes_its_deletes_along(lake, rowmark, version):
    t = lake.create(version=version)
    insert(rowmark, t, 1, 3, 5)
    kept = insert(rowmark, t, 2, 4)
    rowmark.sql(f"DELETE FROM {t} WHERE id = 3")

    rowmark.sql(f"DELETE FROM {t} WHERE id % 2 = 1")

    t.assert_rows(rows(2, 4))
    assert t.layout().paths() == [kept]
    assert t.layout().files(POSITION_DELETES) == []


def test_copy_on_write_keeps_earlier_deletes_in_force(lake, rowmark, version):
    t = lake.create(version=version)
    insert(rowmark, t, 1, 2, 3, 4, 5, 6)
    rowmark.sql(f"DELETE FROM {t} WHERE id = 6")
    delete_equal(t, id=[5])
    rowmark.sql(f"ALTER TABLE {t} SET {tblproperties(write_modes(COPY_ON_WRITE))}")

    rowmark.sql(f"DELETE FROM {t} WHERE id = 3")

    t.assert_rows(rows(1, 2, 4))
    assert [file["record_count"] for file in t.layout().files()] == [3]


PRUNING_AIDS = {
    "nothing": {"write_statistics": False, "use_dictionary": False},
    "row-group-statistics": {},
    "page-index": {"write_page_index": True},
    "bloom-filter": {"write_statistics": False, "bloom_filter_options": {"id": {"ndv": 1000}}},
    "everything": {"write_page_index": True, "bloom_filter_options": {"id": {"ndv": 1000}}},
}


def table_of_three_row_groups(lake, aids, **options):
    t = lake.create(**options)
    with RowDelta(t) as delta:
        columns = {"id": range(3000), "v": [v for _, v in rows(*range(3000))]}
        path = delta.add_rows(columns, row_group_size=1000, max_rows_per_page=100, **aids)
    return t, path


@pytest.mark.parametrize("aids", PRUNING_AIDS.values(), ids=PRUNING_AIDS)
def test_positions_count_the_row_groups_and_pages_that_were_skipped(lake, rowmark, version, aids):
    t, path = table_of_three_row_groups(lake, aids, version=version)

    rowmark.sql(f"DELETE FROM {t} WHERE id IN (1000, 2750)")
    assert t.layout().dead_positions() == {path: {1000, 2750}}
    assert rowmark.sql(f"SELECT count(*) AS n FROM {t} WHERE id >= 2000") == [{"n": 999}]
    assert rowmark.sql(f"SELECT id, _pos FROM {t} WHERE id BETWEEN 2749 AND 2751 ORDER BY id") == [
        {"id": 2749, "_pos": 2749},
        {"id": 2751, "_pos": 2751},
    ]

    rowmark.sql(f"UPDATE {t} SET id = -id WHERE id IN (2750, 2751)")
    rowmark.sql(
        f"""MERGE INTO {t} t USING (SELECT id FROM range(1999, 2001)) s ON t.id = s.id
        WHEN MATCHED THEN DELETE"""
    )
    dead = {1000, 1999, 2000, 2750, 2751}
    assert t.layout().dead_positions() == {path: dead}
    t.assert_rows([*rows(*set(range(3000)) - dead), (-2751, "v2751")])


@pytest.mark.parametrize("aids", ["nothing", "everything"])
def test_copy_on_write_carries_untouched_row_groups_over(lake, rowmark, version, aids):
    t, _ = table_of_three_row_groups(lake, PRUNING_AIDS[aids], version=version, mode=COPY_ON_WRITE)

    rowmark.sql(f"DELETE FROM {t} WHERE id = 1500")
    rowmark.sql(f"UPDATE {t} SET v = 'zz' WHERE id = 2750")

    t.assert_rows([*rows(*set(range(3000)) - {1500, 2750}), (2750, "zz")])
    t.assert_rows([(2750, "zz")], "v = 'zz'")
    t.assert_rows(rows(999, 1000), "id IN (999, 1000, 1500)")


@pytest.mark.parametrize("first", ["spark", "rowmark"])
def test_a_delete_file_that_covers_two_data_files_keeps_their_positions_apart(lake, rowmark, first):
    t = lake.create(version=2, properties={"write.delete.granularity": "partition"})
    insert(rowmark, t, 1, 2, 3, 4)
    insert(rowmark, t, 5, 6, 7, 8)

    lake.engine(first).sql(f"DELETE FROM {t} WHERE id IN (1, 7)")
    assert rowmark.sql(f"DELETE FROM {t} WHERE id IN (1, 4, 6)")[0]["num_deleted_rows"] == 2

    t.assert_rows(rows(2, 3, 5, 8))
    rowmark.sql(f"OPTIMIZE {t}")
    t.assert_rows(rows(2, 3, 5, 8))
    assert (len(t.layout().files()), t.layout().files(POSITION_DELETES)) == (1, [])


def test_each_statement_replaces_the_vector_of_a_file(lake, rowmark):
    t = lake.create()
    path = insert(rowmark, t, *range(1, 9))
    statements = [
        f"DELETE FROM {t} WHERE id = 1",
        f"UPDATE {t} SET v = 'updated' WHERE id = 2",
        f"""MERGE INTO {t} t USING (SELECT id FROM range(3, 4)) s ON t.id = s.id
            WHEN MATCHED THEN UPDATE SET v = 'merged'""",
        f"DELETE FROM {t} WHERE id = 4",
    ]

    for position, statement in enumerate(statements):
        rowmark.sql(statement)
        (vector,) = t.layout().files(POSITION_DELETES)
        assert read_positions(vector) == [(path, dead) for dead in range(position + 1)]

    t.assert_rows([(2, "updated"), (3, "merged"), *rows(5, 6, 7, 8)])


def test_replacing_one_vector_of_a_puffin_file_keeps_the_other(lake, rowmark, spark):
    t = lake.create()
    first, second = insert(rowmark, t, 1, 2, 3), insert(rowmark, t, 4, 5, 6)
    spark.sql(f"DELETE FROM {t} WHERE id IN (1, 4)")
    assert len(set(t.layout().paths(POSITION_DELETES))) == 1

    rowmark.sql(f"DELETE FROM {t} WHERE id = 2")

    assert t.layout().dead_positions() == {first: {0, 1}, second: {0}}
    t.assert_rows(rows(3, 5, 6))


@pytest.mark.parametrize("counts", [[4000, 1, 1, 1], [1, 1, 1, 4000]], ids=["falling", "rising"])
def test_duckdb_tells_our_vectors_apart_with_its_cache_on(lake, rowmark, duckdb, counts):
    """DuckDB 1.5.5 extends a read up to the next range in its cache, if that at most doubles it.
    Asked later for a vector within the extension, it takes the one at the start of the range."""
    t = lake.create("(id INT, part INT) PARTITIONED BY (part)")
    for part in range(4):
        rowmark.sql(f"INSERT INTO {t} SELECT id, {part} FROM range(8001)")
    conditions = (f"part = {part} AND id < {2 * count}" for part, count in enumerate(counts))

    rowmark.sql(f"DELETE FROM {t} WHERE id % 2 = 0 AND ({' OR '.join(conditions)})")

    duckdb.execute("SET enable_external_file_cache = true")
    assert len(t.rows("duckdb")) == 4 * 8001 - sum(counts)
    # In whatever order it reads them, no read may be extended over a whole vector.
    vectors = t.layout().files(POSITION_DELETES)
    spans = sorted((file["content_offset"], file["content_size_in_bytes"]) for file in vectors)
    for (offset, length), (after_next, _) in zip(spans, spans[2:], strict=False):
        assert after_next - (offset + length) > length


def test_a_vector_takes_in_older_position_deletes_and_leaves_a_shared_file(lake, rowmark, spark):
    t = lake.create(version=2, properties={"write.delete.granularity": "partition"})
    first = insert(rowmark, t, 1, 2, 3)
    insert(rowmark, t, 4, 5, 6)
    spark.sql(f"DELETE FROM {t} WHERE id IN (1, 4)")
    (shared,) = t.layout().paths(POSITION_DELETES)
    rowmark.sql(f"ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")

    rowmark.sql(f"DELETE FROM {t} WHERE id = 2")

    old, vector = t.layout().files(POSITION_DELETES)
    assert old["file_path"] == shared
    assert is_vector(vector)
    assert read_positions(vector) == [(first, 0), (first, 1)]
    t.assert_rows(rows(3, 5, 6))


def test_a_vector_replaces_the_position_delete_files_of_its_file_alone(lake, rowmark):
    t = lake.create(version=2)
    path = insert(rowmark, t, 1, 2, 3, 4)
    rowmark.sql(f"DELETE FROM {t} WHERE id = 1")
    rowmark.sql(f"DELETE FROM {t} WHERE id = 4")
    rowmark.sql(f"ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")

    rowmark.sql(f"DELETE FROM {t} WHERE id = 2")

    (vector,) = t.layout().files(POSITION_DELETES)
    assert read_positions(vector) == [(path, 0), (path, 1), (path, 3)]
    t.assert_rows(rows(3))


def test_deletes_carry_the_spec_of_their_data_file_and_new_rows_the_new_one(
    lake, rowmark, version, mode
):
    columns = "(id INT, v STRING, region STRING) PARTITIONED BY (region)"
    t = lake.create(columns, version=version, mode=mode)
    rowmark.sql(f"INSERT INTO {t} VALUES (1, 'a', 'x'), (2, 'b', 'x'), (9, 'i', 'x')")
    rowmark.sql(f"ALTER TABLE {t} DROP PARTITION FIELD region")
    rowmark.sql(f"ALTER TABLE {t} ADD PARTITION FIELD bucket(4, id)")
    # 3 and 7 share a bucket, so that this file keeps a live row too.
    rowmark.sql(f"INSERT INTO {t} VALUES (3, 'c', 'y'), (7, 'g', 'y')")
    before = t.layout()

    rowmark.sql(f"UPDATE {t} SET v = 'n' WHERE id IN (2, 3)")
    rowmark.sql(f"DELETE FROM {t} WHERE id = 1")

    t.assert_rows([(2, "n", "x"), (3, "n", "y"), (7, "g", "y"), (9, "i", "x")])
    after = t.layout()
    added = [file for file in after.files() if file["file_path"] not in before.paths()]
    assert {file["spec_id"] for file in added} == {after.metadata["default-spec-id"]}
    if mode != COPY_ON_WRITE:
        specs = {file["spec_id"] for file in after.files(POSITION_DELETES)}
        assert specs == {0, after.metadata["default-spec-id"]}
