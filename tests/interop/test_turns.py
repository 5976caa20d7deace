"""Spark and rowmark take turns on one table. After each turn, every reader must see the rows that
Spark gets when it runs all the turns itself."""

from dataclasses import dataclass
from itertools import cycle

import pytest

from harness.lake import Lake
from harness.readers import open_duckdb
from harness.rowmark import Rowmark

DEFINITION = """(
    id BIGINT NOT NULL, region STRING, placed TIMESTAMP, due DATE, amount DECIMAL(9, 2), items INT,
    weight FLOAT, paid BOOLEAN, seen TIMESTAMP_NTZ, token BINARY,
    address STRUCT<city: STRING, spot: STRUCT<x: DOUBLE, y: DOUBLE>>,
    tags ARRAY<STRING>, scores MAP<INT, DOUBLE>,
    lines MAP<STRING, STRUCT<n: INT, sizes: ARRAY<INT>>>
) PARTITIONED BY (truncate(1, region), months(placed))"""


def orders(first, last):
    """A query for these ids, with NULLs at every depth.

    Only `lines` is never NULL: PyIceberg reads a NULL map of structs as an empty one.
    """
    return f"""(SELECT id,
        CASE WHEN id % 3 = 0 THEN 'north' WHEN id % 3 = 1 THEN 'south' END AS region,
        CAST(concat('1969-12-', 10 + id % 20, ' 23:59:59.5') AS TIMESTAMP) AS placed,
        date_add(DATE '1969-12-01', CAST(id AS INT)) AS due,
        CAST(id * 1.25 - 20 AS DECIMAL(9, 2)) AS amount,
        CAST(nullif(id % 5, 0) AS INT) AS items,
        CAST(id / 8 AS FLOAT) AS weight,
        id % 2 = 0 AS paid,
        TIMESTAMP_NTZ '2024-02-29 12:00:00.000900' AS seen,
        CAST(concat('é', id) AS BINARY) AS token,
        IF(id % 7 = 0, NULL, named_struct(
            'city', concat('city ', id % 4),
            'spot', IF(id % 6 = 0, NULL, named_struct('x', id / 4, 'y', -0.5D)))) AS address,
        IF(id % 8 = 0, NULL, array(concat('tag', id), NULL)) AS tags,
        IF(id % 9 = 0, NULL, map(1, 0.5D, 2, NULL)) AS scores,
        map('first', named_struct('n', 1, 'sizes', array(1, NULL, 3)), 'second', NULL) AS lines
        FROM range({first}, {last + 1}))"""


TURNS = [
    f"INSERT INTO {{t}} SELECT * FROM {orders(0, 59)}",
    "DELETE FROM {t} WHERE id % 10 = 1",
    """UPDATE {t} SET amount = amount * 2, address.city = 'moved', tags = array('x')
        WHERE id % 10 = 2""",
    f"""MERGE INTO {{t}} t USING {orders(50, 69)} s ON t.id = s.id
        WHEN MATCHED AND t.paid THEN DELETE
        WHEN MATCHED THEN UPDATE SET t.items = s.items + 100, t.region = 'west'
        WHEN NOT MATCHED THEN INSERT *
        WHEN NOT MATCHED BY SOURCE AND t.id < 4
            THEN UPDATE SET t.placed = TIMESTAMP '1970-01-01'""",
    "ALTER TABLE {t} ADD COLUMNS (note STRING, address.zip INT)",
    "ALTER TABLE {t} RENAME COLUMN amount TO total",
    "ALTER TABLE {t} ALTER COLUMN items TYPE BIGINT",
    "ALTER TABLE {t} ADD PARTITION FIELD bucket(2, id)",
    "UPDATE {t} SET note = 'large', address.zip = 7, items = 5000000000 WHERE total > 45",
    "ALTER TABLE {t} DROP PARTITION FIELD months(placed)",
    "ALTER TABLE {t} DROP COLUMN weight",
    "DELETE FROM {t} WHERE id IN (SELECT id * 4 FROM range(18)) AND items IS NOT NULL",
    """MERGE INTO {t} t USING (SELECT id * 5 AS id FROM range(16)) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET note = concat(coalesce(t.note, ''), '!')
        WHEN NOT MATCHED THEN INSERT (id, lines) VALUES (s.id, map())""",
    "DELETE FROM {t} WHERE region = 'west'",
]

# Each makes a reader prune by the bounds and partition values that the writers recorded.
FILTERS = [
    "id = 35",
    "region = 'south'",
    "region IS NULL",
    "placed >= '1970-01-01T00:00:00+00:00'",
    "due < '1969-12-10'",
    "total >= 60.00",
    "items > 1000",
    "note IS NOT NULL",
]


@dataclass
class Reference:
    rows_by_turn: list
    rows_by_filter: dict
    last_updates: dict


@pytest.fixture(scope="module")
def reference(warehouse, spark, pyiceberg):
    """What comes of the turns when Spark takes them all."""
    t = Lake(Rowmark(warehouse), spark, open_duckdb(), pyiceberg).create(DEFINITION, by=spark)
    rows_by_turn = []
    for turn in TURNS:
        spark.sql(turn.format(t=t))
        rows_by_turn.append(t.rows("spark"))
    rows_by_filter = {where: t.rows("spark", where) for where in FILTERS}
    assert all(0 < len(rows) < len(rows_by_turn[-1]) for rows in rows_by_filter.values())
    return Reference(rows_by_turn, rows_by_filter, last_updates(t.lineage("spark")))


def last_updates(lineage):
    return {id_: sequence_number for id_, (_, sequence_number) in lineage.items()}


@pytest.mark.parametrize("order", [("rowmark", "spark"), ("spark", "rowmark")], ids="-".join)
def test_every_reader_sees_the_same_rows_after_each_turn(lake, reference, version, mode, order):
    engines = cycle(lake.engine(name) for name in order)
    t = lake.create(DEFINITION, version=version, mode=mode, by=next(engines))

    for turn, expected in zip(TURNS, reference.rows_by_turn, strict=True):
        print(turn)
        next(engines).sql(turn.format(t=t))
        t.assert_rows(expected)

    for where, expected in reference.rows_by_filter.items():
        t.assert_rows(expected, where)
    if version == 3:
        lineage = t.lineage("rowmark")
        assert lineage == t.lineage("spark")
        assert last_updates(lineage) == reference.last_updates
        assert len({row_id for row_id, _ in lineage.values()}) == len(lineage)
