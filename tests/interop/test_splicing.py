"""Files that are put together from copied and newly encoded column chunks, as peers read them."""

import pytest

from harness.layout import local
from harness.upkeep import chunks, codecs

COLUMNS = """(id BIGINT, kind INT, name STRING, price DECIMAL(20, 2), day DATE, at TIMESTAMP,
    ratio DOUBLE, more STRUCT<n: BIGINT, tags: ARRAY<STRING>>, lookup MAP<STRING, BIGINT>)"""
GROUP_BYTES = 30_000
SMALL_GROUPS = {
    "write.parquet.row-group-size-bytes": GROUP_BYTES,
    "write.parquet.page-row-limit": 50,
}
# Each makes a reader prune by the statistics and page indexes that came with a copied chunk.
FILTERS = {
    "id IN (4, 1203, 1999)": lambda row: row[0] in (4, 1203, 1999),
    "name = 'changed'": lambda row: row[2] == "changed",
    "kind IS NULL": lambda row: row[1] is None,
}


def load(first, end):
    """Spark would store a column that cannot be NULL here as required, unlike the table's."""
    return f"""SELECT id, CAST(nullif(id % 700, 0) AS INT), md5(string(id)),
        CAST(id / 4 AS DECIMAL(20, 2)), date_add(DATE '2020-01-01', CAST(id AS INT)),
        timestamp_micros(id * 1000001), IF(id = 900, double('NaN'), id / 8),
        IF(id % 9 = 0, NULL, named_struct('n', id, 'tags', array('a', NULL))), map('k', id)
        FROM (SELECT nullif(id, -9) AS id FROM range({first}, {end}))"""


def only_file(t):
    (row,) = t.lake.rowmark.sql(f"SELECT DISTINCT _file FROM {t}")
    return local(row["_file"])


def copied(before, after):
    """For each row group of `after` that has chunks of `before`, the columns of those."""
    old = {chunk for group in chunks(before) for chunk in group.values()}
    same = ({name for name, chunk in group.items() if chunk in old} for group in chunks(after))
    return [names for names in same if names]


def splice_and_read(t, writer, codec_property, lineage):
    """`writer` has loaded the table. Its codec then changes, so only a copy has the same bytes."""
    rowmark, spark = t.lake.rowmark, t.lake.spark
    rows = {row[0]: row for row in t.rows("spark")}
    row_ids = lineage()
    rowmark.sql(f"ALTER TABLE {t} SET TBLPROPERTIES ('{codec_property}' = 'gzip')")

    def check():
        t.assert_rows(rows.values())
        assert lineage() == {id_: row_ids[id_] for id_ in rows if row_ids}

    plain = {"id", "kind", "name", "price", "day", "more.n"}
    loaded = only_file(t)
    writer.sql(f"DELETE FROM {t} WHERE id = 3")
    rowmark.sql(f"REORG TABLE {t} APPLY (PURGE)")
    del rows[3]
    purged = only_file(t)
    kept = copied(loaded, purged)
    # Not the first group, and the last may be too small to keep.
    assert len(chunks(loaded)) > len(kept) >= max(2, len(chunks(loaded)) - 2)
    assert all(plain <= group for group in kept), kept
    assert len(codecs(purged)) == 2
    check()

    rowmark.sql("SET rowmark.write_mode = 'copy-on-write'")
    rowmark.sql(f"UPDATE {t} SET name = 'changed' WHERE id = 1203")
    rows[1203] = (*rows[1203][:2], "changed", *rows[1203][3:])
    updated = only_file(t)
    encoded = [plain - group for group in copied(loaded, updated)]
    assert [names for names in encoded if names] == [{"name"}]
    check()

    rowmark.sql(f"INSERT INTO {t} {load(-2, 0)}")
    added = {row[0]: row for row in t.rows("spark", "id < 0")}
    rows, row_ids = rows | added, lineage()
    rowmark.sql(f"OPTIMIZE {t}")
    assert len(copied(loaded, only_file(t))) == len(kept)
    check()
    for where, holds in FILTERS.items():
        t.assert_rows(filter(holds, rows.values()), where)

    # Spark counts positions by the row groups that it skips.
    spark.sql(f"DELETE FROM {t} WHERE id = 1500")
    del rows[1500]
    t.assert_rows(rows.values())


@pytest.mark.parametrize("writer", ["rowmark", "spark"])
def test_spliced_iceberg_files(lake, version, writer):
    engine = lake.engine(writer)
    t = lake.create(COLUMNS, version=version, properties=SMALL_GROUPS, by=engine)
    engine.sql(f"INSERT INTO {t} {load(0, 2000)}")

    def row_ids():
        lineage = t.lineage("spark") if version == 3 else {}
        return {id_: row_id for id_, (row_id, _) in lineage.items()}

    splice_and_read(t, engine, "write.parquet.compression-codec", row_ids)


@pytest.mark.parametrize("writer", ["rowmark", "spark"])
def test_spliced_delta_files(delta, writer):
    properties = SMALL_GROUPS | {"delta.enableRowTracking": "true"}
    t, engine = delta.create(COLUMNS, properties=properties, by=writer), delta.engine(writer)
    delta.spark.sql(f"SET parquet.block.size = {GROUP_BYTES}")
    try:
        engine.sql(f"INSERT INTO {t} {load(0, 2000)}")
    finally:
        delta.spark.sql("RESET parquet.block.size")

    def row_ids():
        return {id_: row_id for id_, (row_id, _) in t.lineage().items()}

    splice_and_read(t, engine, "delta.parquet.compression.codec", row_ids)
