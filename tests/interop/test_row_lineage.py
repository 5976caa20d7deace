"""On version 3 a row keeps its id for life, and records the commit that last changed it."""

import pytest

from harness.lake import COPY_ON_WRITE


def lineage(table):
    ours = table.lineage("rowmark")
    assert ours == table.lineage("spark")
    row_ids = [row_id for row_id, _ in ours.values()]
    assert len(set(row_ids)) == len(row_ids)
    assert max(row_ids) < table.layout().metadata["next-row-id"]
    return ours


def three_files(lake, **options):
    t = lake.create(**options)
    for first in (1, 4, 7):
        values = ", ".join(f"({id_}, 'old')" for id_ in range(first, first + 3))
        lake.rowmark.sql(f"INSERT INTO {t} VALUES {values}")
    return t


def test_new_rows_are_numbered_in_order_of_arrival(lake):
    t = three_files(lake)

    assert lineage(t) == {id_: (id_ - 1, (id_ + 2) // 3) for id_ in range(1, 10)}


@pytest.mark.parametrize("manifests_to_merge", [100, 2], ids=["apart", "merged"])
def test_only_changed_rows_get_a_new_sequence_number(lake, rowmark, mode, manifests_to_merge):
    merging = {"commit.manifest.min-count-to-merge": manifests_to_merge}
    t = three_files(lake, mode=mode, properties=merging)
    expected = lineage(t)

    rowmark.sql(f"UPDATE {t} SET v = 'new' WHERE id = 2")
    expected[2] = (expected[2][0], 4)
    assert lineage(t) == expected

    rowmark.sql(f"SET rowmark.write_mode = {COPY_ON_WRITE}")
    rowmark.sql(f"DELETE FROM {t} WHERE id IN (1, 4)")
    del expected[1], expected[4]
    assert lineage(t) == expected
    for id_ in (3, 6, 9):
        assert t.lineage("rowmark", f"id = {id_}") == {id_: expected[id_]}
    assert t.lineage("rowmark", "_row_id = 5") == {6: expected[6]}
    assert t.lineage("rowmark", "_last_updated_sequence_number > 3") == {2: expected[2]}

    for statement in (f"CALL system.rewrite_manifests('{t}')", f"OPTIMIZE {t}"):
        rowmark.sql(statement)
        assert lineage(t) == expected
        assert t.lineage("rowmark", "_row_id = 5") == {6: expected[6]}
    assert len(t.layout().files()) == 1
    rowmark.sql(f"INSERT INTO {t} VALUES (10, 'new')")
    assert lineage(t)[10][0] >= 9


def test_a_merge_keeps_the_ids_of_updated_rows_and_gives_inserted_ones_unused_ids(
    lake, rowmark, mode
):
    t = three_files(lake, mode=mode)
    before = lineage(t)

    rowmark.sql(f"""
        MERGE INTO {t} t USING (SELECT id FROM range(8, 12)) s ON t.id = s.id
        WHEN MATCHED AND t.id = 9 THEN DELETE
        WHEN MATCHED THEN UPDATE SET v = 'new'
        WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 'new')""")

    after = lineage(t)
    for row_id, sequence_number in (after.pop(10), after.pop(11)):
        assert row_id >= 9
        assert sequence_number == 4
    assert after == {id_: before[id_] for id_ in range(1, 8)} | {8: (before[8][0], 4)}


def test_ids_hold_through_sparks_maintenance_and_later_changes(lake, rowmark, spark, mode):
    t = three_files(lake, mode=mode)
    rowmark.sql(f"UPDATE {t} SET v = 'new' WHERE id = 2")
    expected = lineage(t)

    spark.sql(f"CALL system.rewrite_manifests('{t}')")
    assert lineage(t) == expected
    spark.sql(f"CALL system.rewrite_data_files('{t}', options => map('rewrite-all', 'true'))")
    assert lineage(t) == expected

    rowmark.sql(f"UPDATE {t} SET v = 'new' WHERE id = 5")
    expected[5] = (expected[5][0], t.layout().metadata["last-sequence-number"])
    assert lineage(t) == expected


@pytest.mark.parametrize("first_change", ["UPDATE {t} SET v = 'new'", "DELETE FROM {t}"])
def test_the_first_commit_after_an_upgrade_numbers_every_row(lake, rowmark, mode, first_change):
    t = three_files(lake, version=2, mode=mode)
    rowmark.sql(f"ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")
    assert t.lineage("rowmark") == t.lineage("spark")

    rowmark.sql(first_change.format(t=t) + " WHERE id = 2")
    numbered = lineage(t)

    rowmark.sql(f"DELETE FROM {t} WHERE id = 7")
    del numbered[7]
    assert lineage(t) == numbered


def test_file_and_position_are_what_spark_reports(lake, rowmark, spark):
    t = three_files(lake)
    rowmark.sql(f"DELETE FROM {t} WHERE id IN (1, 5)")

    query = f"SELECT id, _file, _pos FROM {t} ORDER BY id"
    assert rowmark.sql(query) == spark.sql(query)
