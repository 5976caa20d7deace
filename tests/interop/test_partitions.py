"""Every transform of every type gives the partition value that Spark gives."""

from collections import Counter

import pytest

from harness.samples import SAMPLES, sample_columns, sample_literal, sample_values

NUMBERS = ["small", "big", "price", "total", "huge"]
MOMENTS = ["day", "instant", "clock"]
TRANSFORMS = {
    "identity": ("`{}`", list(SAMPLES)),
    "bucket": ("bucket(1000003, `{}`)", [*NUMBERS, *MOMENTS, "text", "bytes"]),
    "truncate": ("truncate(2, `{}`)", [*NUMBERS, "text", "bytes"]),
    "year": ("years(`{}`)", MOMENTS),
    "month": ("months(`{}`)", MOMENTS),
    "day": ("days(`{}`)", MOMENTS),
    "hour": ("hours(`{}`)", ["instant", "clock"]),
}


def partitions(table):
    """The rows in each partition, by spec. Readers match the fields by id, whatever their names."""
    rows = Counter()
    for file in table.layout().files():
        rows[file["spec_id"], repr(list(file["partition"].values()))] += file["record_count"]
    return rows


def partitioned_twins(lake, transform, **options):
    term, columns = TRANSFORMS[transform]
    terms = ", ".join(term.format(column) for column in columns)
    twins = lake.twins(f"{sample_columns(columns)} PARTITIONED BY ({terms})", **options)
    twins.sql(f"INSERT INTO {{t}} {sample_values(columns)}, {sample_values(columns, 10)[7:]}")
    return twins, columns


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_rows_land_in_the_partitions_that_spark_chooses(lake, transform):
    twins, _ = partitioned_twins(lake, transform)

    specs = [table.layout().metadata["partition-specs"] for table in (twins.ours, twins.sparks)]
    assert specs[0] == specs[1]
    assert partitions(twins.ours) == partitions(twins.sparks)
    twins.assert_same_rows()


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_deletes_reach_their_rows_in_every_partition(lake, rowmark, spark, version, transform):
    twins, _ = partitioned_twins(lake, transform, version=version)
    survivors = twins.sparks.rows("spark", "id >= 10")

    # Each engine marks rows in the other's files, and so has to repeat its partition values.
    rowmark.sql(f"DELETE FROM {twins.sparks} WHERE id < 10")
    spark.sql(f"DELETE FROM {twins.ours} WHERE id < 10")

    twins.sparks.assert_rows(survivors)
    twins.ours.assert_rows(survivors)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_pruning_by_partition_loses_no_row(lake, rowmark, spark, transform):
    twins, columns = partitioned_twins(lake, transform)
    conditions = [
        f"`{column}` {comparison}"
        for column in columns
        for comparison in ["IS NULL", "IS NOT NULL"]
        + [f"{op} {sample_literal(column, at)}" for op in ("=", "<>", "<", ">=") for at in range(6)]
    ]
    # In a select list, nothing is pruned.
    truths = ", ".join(f"{condition} AS c{index}" for index, condition in enumerate(conditions))
    rows = spark.sql(f"SELECT id, {truths} FROM {twins.sparks}")

    for index, condition in enumerate(conditions):
        found = rowmark.sql(f"SELECT id FROM {twins.sparks} WHERE {condition}")
        expected = sorted(row["id"] for row in rows if row[f"c{index}"])
        assert sorted(row["id"] for row in found) == expected, condition


def test_partition_fields_with_odd_names_and_nested_sources(lake, version):
    twins = lake.twins(
        "(id INT, `1st région` STRING, s STRUCT<`a-b`: INT>)"
        " PARTITIONED BY (`1st région`, bucket(2, s.`a-b`))",
        version=version,
    )

    twins.sql("""INSERT INTO {t} VALUES
        (1, 'x', named_struct('a-b', 1)), (2, 'x', named_struct('a-b', 1)), (3, NULL, NULL)""")
    twins.sql("DELETE FROM {t} WHERE id = 1")

    assert partitions(twins.ours) == partitions(twins.sparks)
    twins.assert_same_rows(without=["duckdb"])  # It crashes on Spark's twin too.


@pytest.mark.parametrize("version", [1, 2])
def test_specs_evolve_as_in_spark(lake, version):
    """Version 1 keeps a dropped field as `void`; later ones reuse the id of one that returns."""
    twins = lake.twins(
        "(id INT, v STRING, at TIMESTAMP) PARTITIONED BY (v, days(at))",
        version=version,
        mode="copy-on-write",
    )
    changes = ["DROP PARTITION FIELD v", "ADD PARTITION FIELD bucket(4, id) AS shard"]
    changes += [
        "ADD PARTITION FIELD hours(at)",
        "DROP PARTITION FIELD shard",
        "ADD PARTITION FIELD v",
    ]

    for number, change in enumerate(changes):
        twins.sql(f"INSERT INTO {{t}} VALUES ({number}, 'v', TIMESTAMP '2024-01-01 05:00:00')")
        twins.sql(f"ALTER TABLE {{t}} {change}")
    twins.sql("UPDATE {t} SET v = 'w' WHERE id IN (0, 3)")

    ours, sparks = twins.ours.layout().metadata, twins.sparks.layout().metadata
    for key in ("partition-specs", "default-spec-id", "last-partition-id"):
        assert ours[key] == sparks[key]
    assert partitions(twins.ours) == partitions(twins.sparks)
    twins.assert_same_rows()


VALUES = ["x y", "x/y", "x%20y", "x+y", "x=y", "é", "..", "x?y#z", "5%", "x" * 300, "", None]


@pytest.mark.parametrize("loader", ["spark", "rowmark"])
def test_special_characters_in_locations_and_partition_values(
    lake, rowmark, tmp_path, mode, loader
):
    # Spark cannot write a value that is too long for a folder's name.
    values = [v for v in VALUES if loader == "rowmark" or len(v or "") < 255]
    location = tmp_path / "a root%20é"
    definition = f"(id INT, v STRING, n INT) PARTITIONED BY (v) LOCATION '{location}'"
    t = lake.create(definition, mode=mode, by=lake.engine(loader))
    rows = [(2 * at + odd, value) for at, value in enumerate(values) for odd in (0, 1)]
    literals = ", ".join(f"({id_}, {'NULL' if v is None else repr(v)}, 0)" for id_, v in rows)
    lake.engine(loader).sql(f"INSERT INTO {t} VALUES {literals}")

    for _ in range(2):
        rowmark.sql(f"""
            MERGE INTO {t} t
            USING (SELECT * FROM VALUES {literals} AS r (id, v, n) WHERE id % 2 = 0) s
            ON t.id = s.id AND t.v <=> s.v
            WHEN MATCHED THEN UPDATE SET n = t.n + 1 WHEN NOT MATCHED THEN INSERT *""")
    t.assert_rows((id_, v, 0 if id_ % 2 else 2) for id_, v in rows)

    rowmark.sql(f"DELETE FROM {t} WHERE id % 2 = 1 OR v = 'x%20y'")
    t.assert_rows((id_, v, 2) for id_, v in rows if id_ % 2 == 0 and v != "x%20y")
    t.assert_rows([(0, "x y", 2)], "v = 'x y'")
    assert list(tmp_path.iterdir()) == [location]
