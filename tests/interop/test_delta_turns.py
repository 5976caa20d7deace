"""Spark and rowmark take turns on one Delta table, once for each table feature. After each turn,
every reader must see the rows that Spark gets when it runs all the turns itself."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import cycle

import pytest
from pyspark.sql import functions

from harness.delta.lake import DeltaLake
from harness.delta.log import bodies
from harness.readers import open_duckdb
from harness.rowmark import Rowmark, RowmarkError

NAMES = "id, region, items, placed, address"
COLUMNS = "id BIGINT, region STRING, items INT, placed TIMESTAMP, address STRUCT<city: STRING>"


def orders(first, last):
    return f"""SELECT id,
        CASE WHEN id % 3 = 0 THEN 'far north' WHEN id % 3 = 1 THEN 'south' END AS region,
        CAST(nullif(id % 5, 0) AS INT) AS items,
        CAST(concat('1969-12-', 10 + id % 20, ' 23:59:59.0009') AS TIMESTAMP) AS placed,
        IF(id % 7 = 0, NULL, named_struct('city', concat('city ', id % 4))) AS address
        FROM range({first}, {last + 1})"""


def insert(first, last):
    return f"INSERT INTO {{t}} ({NAMES}) {orders(first, last)}"


def merge(first, last):
    return f"""MERGE INTO {{t}} t USING ({orders(first, last)}) s ON t.id = s.id
        WHEN MATCHED AND t.id % 2 = 0 THEN DELETE
        WHEN MATCHED THEN UPDATE SET items = s.items + 100, region = 'west'
        WHEN NOT MATCHED THEN INSERT ({NAMES}) VALUES (s.{NAMES.replace(", ", ", s.")})"""


# Each engine gets each kind of statement, on files and vectors of the other's.
TURNS = [
    insert(0, 29),
    "DELETE FROM {t} WHERE id % 10 = 1",
    "UPDATE {t} SET items = items * 2, address.city = 'moved' WHERE id % 10 = 2",
    merge(20, 39),
    "DELETE FROM {t} WHERE id IN (3, 12, 23, 34)",
    "UPDATE {t} SET region = 'south', items = 7 WHERE id IN (4, 5, 25, 36)",
    merge(35, 44),
    insert(50, 54),
]
# Makes a reader prune by the bounds and partition values that the writers recorded.
FILTER = "items > 100 OR (region = 'far north' AND id < 10) OR (region IS NULL AND id > 40)"

# A checkpoint falls to the writer of every third version, and so to each engine in turn.
CHECKPOINTS = {"delta.checkpointInterval": 3}
FEED = {"delta.enableChangeDataFeed": "true"}
ROW_TRACKING = {"delta.enableRowTracking": "true"}
TIMESTAMPS = {"delta.enableInCommitTimestamps": "true"}
V2_CHECKPOINTS = {"delta.checkpointPolicy": "v2"}
DEFAULTS = {"delta.feature.allowColumnDefaults": "supported"}
STRUCT_STATISTICS = {
    "delta.checkpoint.writeStatsAsStruct": "true",
    "delta.checkpoint.writeStatsAsJson": "false",
}
CHECK = "ALTER TABLE {t} ADD CONSTRAINT few_items CHECK (items IS NULL OR items < 500)"
GENERATED = ", twice INT GENERATED ALWAYS AS (items * 2)"
TOO_MANY = "UPDATE {t} SET items = 500 WHERE id = 6"


def legacy(writer):
    return {"delta.minReaderVersion": 2 if writer >= 5 else 1, "delta.minWriterVersion": writer}


def mapping(mode):
    return {"delta.columnMapping.mode": mode}


def twice(row):
    return (row[2] and row[2] * 2,)


@dataclass
class Case:
    # What the protocol must show: a legacy writer version, or a feature.
    protocol: int | str
    properties: dict = field(default_factory=dict)
    columns: str = COLUMNS
    clauses: str = "PARTITIONED BY (region)"
    rewrites: bool = False
    set_up: str | None = None
    # The values of the columns that follow the usual ones.
    more_values: Callable = lambda row: ()
    # A statement that the table forbids, and what the error names.
    violation: tuple[str, str] | None = None

    @property
    def without(self):
        """The peers that misread such a table, even if only Spark has written it."""
        # DuckDB gives NULL for a mapped partition column.
        if "delta.columnMapping.mode" in self.properties and "PARTITIONED" in self.clauses:
            return ["duckdb"]
        # delta-rs refuses the feature.
        return ["delta-rs"] if self.protocol == "typeWidening" else []

    def create(self, delta, by):
        vectors = isinstance(self.protocol, str) and not self.rewrites
        properties = CHECKPOINTS | self.properties
        t = delta.create(
            f"({self.columns})", self.clauses, vectors=vectors, properties=properties, by=by
        )
        if self.set_up:
            delta.engine(by).sql(self.set_up.format(t=t))
        return t

    def widen(self, rows):
        return [(*row, *self.more_values(row)) for row in rows]


class InvariantCase(Case):
    """SQL has no words for an invariant."""

    def create(self, delta, by):
        t = delta.new_table()
        rule = {"delta.invariants": json.dumps({"expression": {"expression": "id < 500"}})}
        empty = delta.spark.session.sql(orders(0, -1))
        marked = empty.withColumn("id", functions.col("id").alias("id", metadata=rule))
        marked.write.format("delta").options(**CHECKPOINTS).save(str(t.root))
        return t


class DomainCase(Case):
    """Nor has it for an application's own domain, or its transaction ids."""

    def create(self, delta, by):
        t = super().create(delta, by)
        actions = [
            {"domainMetadata": {"domain": "billing", "configuration": "{}", "removed": False}},
            {"txn": {"appId": "loader", "version": 7}},
        ]
        (t.root / f"_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
        return t


CASES = {
    "writer-2-not-null": Case(
        2,
        columns=COLUMNS.replace("id BIGINT", "id BIGINT NOT NULL"),
        violation=("UPDATE {t} SET id = nullif(id, 6) WHERE id = 6", "id"),
    ),
    "writer-2-invariant": InvariantCase(
        2, violation=("UPDATE {t} SET id = 500 WHERE id = 6", "id < 500")
    ),
    "writer-3-check": Case(3, legacy(3), set_up=CHECK, violation=(TOO_MANY, "few_items")),
    "writer-4-generated": Case(
        4,
        legacy(4),
        columns=COLUMNS + GENERATED,
        more_values=twice,
        violation=("UPDATE {t} SET twice = 1 WHERE id = 6", "twice"),
    ),
    "writer-4-feed": Case(4, legacy(4) | FEED),
    "writer-5-mapping-by-name": Case(5, legacy(5) | mapping("name")),
    "writer-6": Case(6, legacy(6)),
    "vectors": Case("deletionVectors"),
    "feed": Case("changeDataFeed", FEED),
    "mapping-by-id": Case("columnMapping", mapping("id"), clauses=""),
    "defaults": Case(
        "allowColumnDefaults",
        DEFAULTS,
        columns=COLUMNS + ", status STRING DEFAULT 'open'",
        more_values=lambda row: ("open",),
    ),
    "row-tracking": Case("rowTracking", ROW_TRACKING),
    "row-tracking-rewrites": Case("rowTracking", ROW_TRACKING, rewrites=True),
    "commit-timestamps": Case("inCommitTimestamp", TIMESTAMPS),
    "v2-checkpoints": Case("v2Checkpoint", V2_CHECKPOINTS),
    "struct-statistics": Case("deletionVectors", STRUCT_STATISTICS),
    "domains": DomainCase("domainMetadata", {"delta.feature.domainMetadata": "supported"}),
    "clustering": Case("clustering", clauses="CLUSTER BY (items, address.city)"),
    "timestamp-ntz": Case("timestampNtz", columns=COLUMNS.replace("TIMESTAMP", "TIMESTAMP_NTZ")),
    "type-widening": Case(
        "typeWidening",
        {"delta.enableTypeWidening": "true"},
        set_up="ALTER TABLE {t} ALTER COLUMN items TYPE BIGINT",
    ),
}
# Tables of rowmark's making, on which Spark's turns are the ones that rowmark took above.
COMBINED = {
    "legacy": Case(
        5,
        legacy(5) | FEED | mapping("id"),
        columns=COLUMNS.replace("id BIGINT", "id BIGINT NOT NULL") + GENERATED,
        more_values=twice,
        set_up=CHECK,
        violation=(TOO_MANY, "few_items"),
    ),
    "modern": Case(
        "rowTracking",
        FEED | ROW_TRACKING | TIMESTAMPS | V2_CHECKPOINTS | DEFAULTS | mapping("name"),
        columns=COLUMNS + ", status STRING DEFAULT 'open'",
        clauses="",
        more_values=lambda row: ("open",),
    ),
    "clustered": Case(
        "clustering",
        ROW_TRACKING | STRUCT_STATISTICS,
        columns=COLUMNS.replace("TIMESTAMP", "TIMESTAMP_NTZ"),
        clauses="CLUSTER BY (items, address.city)",
        rewrites=True,
    ),
}


@dataclass
class Reference:
    rows_by_turn: list
    filtered: list
    feed: list
    last_updates: dict


@pytest.fixture(scope="module")
def reference(warehouse, delta_spark, tmp_path_factory):
    """What comes of the turns when Spark takes them all."""
    delta = DeltaLake(Rowmark(warehouse), delta_spark, open_duckdb(), tmp_path_factory.mktemp("t"))
    t = delta.create(f"({COLUMNS})", properties=FEED | ROW_TRACKING, by="spark")
    rows_by_turn = []
    for turn in TURNS:
        delta_spark.sql(turn.format(t=t))
        rows_by_turn.append(t.rows("spark"))
    filtered = t.rows("spark", FILTER)
    assert 0 < len(filtered) < len(rows_by_turn[-1])
    return Reference(rows_by_turn, filtered, t.feed(1), last_updates(t.lineage(), 0))


def last_updates(lineage, start):
    return {id_: version - start for id_, (_, version) in lineage.items()}


def take_turns(delta, reference, case, creator, other):
    t = case.create(delta, creator)
    start, before = t.log().version, t.log().state()
    assert case.protocol in {before.protocol["minWriterVersion"], *before.features()}
    tracks_rows = "delta.enableRowTracking" in case.properties
    row_ids, checkpointers = {}, set()

    turns = zip(cycle([other, creator]), TURNS, reference.rows_by_turn, strict=False)
    for engine, turn, rows in turns:
        print(engine, turn)
        delta.engine(engine).sql(turn.format(t=t))
        if t.log().version in t.log().checkpoints:
            checkpointers.add(engine)
            t.hide_history()
        # Spark need not check its own work.
        t.assert_rows(case.widen(rows), without=(*case.without, *{engine} & {"spark"}))
        if tracks_rows and not row_ids:
            row_ids = {id_: row_id for id_, (row_id, _) in t.lineage().items()}

    assert checkpointers == {"rowmark", "spark"}
    t.assert_rows(case.widen(reference.filtered), FILTER, without=case.without)
    t.show_history()
    log = t.log()
    after = log.state()
    assert log.version == start + len(TURNS)
    assert (after.protocol, after.metadata) == (before.protocol, before.metadata)
    assert before.domains.keys() <= after.domains.keys()
    ours = [action for n, commit in log.commits.items() if log.is_ours(n) for action in commit]
    wrote_vectors = any(add.get("deletionVector") for add in bodies(ours, "add"))
    assert wrote_vectors == (after.setting("enableDeletionVectors") == "true")

    if tracks_rows:
        lineage = t.lineage()
        assert last_updates(lineage, start) == reference.last_updates
        assert len({row_id for row_id, _ in lineage.values()}) == len(lineage)
        for id_, (row_id, _) in lineage.items():
            # The first MERGE inserts 21 anew.
            is_original = id_ in row_ids and id_ != 21
            assert row_id == row_ids[id_] if is_original else row_id not in row_ids.values()
    if "delta.enableChangeDataFeed" in case.properties:
        expected = [(*row[:-2], *case.more_values(row), *row[-2:]) for row in reference.feed]
        assert t.feed(start + 1) == sorted(expected, key=repr)
    return t


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_turns_on_a_table_of_sparks(delta, reference, case):
    t = take_turns(delta, reference, case, creator="spark", other="rowmark")

    if case.violation:
        statement, name = case.violation
        with t.unchanged(), pytest.raises(RowmarkError, match=name):
            delta.rowmark.sql(statement.format(t=t))


@pytest.mark.parametrize("case", COMBINED.values(), ids=COMBINED)
def test_turns_on_a_table_of_ours(delta, reference, case):
    t = take_turns(delta, reference, case, creator="rowmark", other="spark")

    if case.violation:
        statement, name = case.violation
        with pytest.raises(Exception, match=f"CHECK constraint {name}"):
            delta.spark.sql(statement.format(t=t))


CREATED_BY_SQL = {name: case for name, case in CASES.items() if type(case) is Case}


@pytest.mark.parametrize("case", CREATED_BY_SQL.values(), ids=CREATED_BY_SQL)
def test_we_create_the_table_that_spark_creates_and_spark_writes_to_it(delta, reference, case):
    ours, sparks = case.create(delta, "rowmark"), case.create(delta, "spark")

    assert ours.definition() == sparks.definition()
    delta.spark.sql(TURNS[0].format(t=ours))
    ours.assert_rows(case.widen(reference.rows_by_turn[0]), without=(*case.without, "spark"))
