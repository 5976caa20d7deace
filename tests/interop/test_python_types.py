"""Every type goes through the Python package and back."""

import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rowmark
from harness.readers import open_duckdb

MOMENT = datetime(1969, 12, 31, 23, 59, 59, 999_999)
TEXT = "it's \\ `long` enough for a buffer; ü😀\n?"
COLUMNS = {
    "boolean": pa.array([True, False, None]),
    "tinyint": pa.array([-128, 127, None], pa.int8()),
    "smallint": pa.array([-(2**15), 1, None], pa.int16()),
    "int": pa.array([-(2**31), 1, None], pa.int32()),
    "bigint": pa.array([-(2**63), 2**63 - 1, None]),
    "float": pa.array([-1.5, float("inf"), None], pa.float32()),
    "double": pa.array([0.1, 1e308, None]),
    "decimal": pa.array([Decimal("-0.01"), Decimal("9" * 36 + ".99"), None], pa.decimal128(38, 2)),
    "string": pa.array(["", TEXT, None]),
    "binary": pa.array([b"", b"\0\xff'", None]),
    "date": pa.array([date(1, 1, 2), date(9999, 12, 30), None]),
    "timestamp": pa.array([MOMENT, datetime(2262, 5, 1), None], pa.timestamp("us", "UTC")),
    "timestamp_ntz": pa.array([MOMENT, datetime(2026, 3, 29, 2, 30), None], pa.timestamp("us")),
    "array": pa.array([[], [TEXT, None], None]),
    "map": pa.array([[], [("k", 1), (TEXT, None)], None], pa.map_(pa.string(), pa.int64())),
    "struct": pa.array([{"a": None, "b": []}, {"a": TEXT, "b": [1]}, None]),
}
TIME = {"time": pa.array([time(0), time(23, 59, 59, 999_999), None])}
INTO = {
    "pyarrow": lambda table: table,
    "pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "duckdb": lambda table: open_duckdb().from_arrow(table),
}


def table_of(using):
    columns = COLUMNS | (TIME if using == "iceberg" else {})
    return pa.table({"n": [0, 1, 2], **columns})


def through(library, table):
    """What the library itself makes of the rows, as a map can become a list of structs."""
    return pa.table(INTO[library](table)).to_pylist()


@pytest.mark.parametrize("using", ["iceberg", "delta"])
@pytest.mark.parametrize("library", INTO)
def test_a_frame_is_stored_whole(con, library, using):
    table = table_of(using)
    con.register("frame", INTO[library](table))
    con.sql(f"CREATE TABLE t USING {using} AS SELECT * FROM frame")
    assert con.sql("SELECT * FROM t ORDER BY n").to_arrow().to_pylist() == through(library, table)


def test_each_library_gets_the_values_of_a_result(con):
    table = table_of("iceberg")
    con.register("frame", table)
    result = con.sql("SELECT * FROM frame")
    assert result.to_arrow().schema.types == table.schema.types
    assert result.to_arrow().to_pylist() == result.to_pylist() == table.to_pylist()
    assert result.to_polars().equals(pl.DataFrame(table))
    pd.testing.assert_frame_equal(result.to_pandas(), table.to_pandas())
    assert through("duckdb", result) == through("duckdb", table)


@pytest.mark.parametrize(
    ("array", "kind"),
    [
        (pa.array([2**64 - 1], pa.uint64()), "decimal(20,0)"),
        (pa.array([255], pa.uint8()), "smallint"),
        (pa.array(["a", None, "a"]).dictionary_encode(), "string"),
        (pa.array([TEXT], pa.large_string()), "string"),
        (pa.array([TEXT], pa.string_view()), "string"),
        (pa.array([b"ab"], pa.binary(2)), "binary"),
        (pa.array([[1, 2]], pa.list_(pa.int64(), 2)), "array<bigint>"),
        (pa.array([[TEXT]], pa.large_list(pa.large_string())), "array<string>"),
        (pa.array([MOMENT], pa.timestamp("ns", "Asia/Tokyo")), "timestamp"),
        (pa.array([datetime(2026, 1, 1)], pa.timestamp("s")), "timestamp_ntz"),
        (pa.array([date(2026, 1, 1)], pa.date64()), "date"),
        (pa.array([{"a": 1}, None, {"a": 3}]).slice(1), "struct<a:bigint>"),
        (pa.nulls(1), "void"),
    ],
    ids=lambda it: str(getattr(it, "type", "")),
)
def test_other_arrow_types_keep_their_values(con, array, kind):
    for data in pa.table({"v": array}), pa.table({"v": array}).to_reader():
        con.register("frame", data)
        rows = con.sql("SELECT v, typeof(v) AS kind FROM frame").to_pylist()
        assert rows == [{"v": value, "kind": kind} for value in array.to_pylist()]


def test_a_type_that_no_table_has_is_refused_by_its_column(con):
    with pytest.raises(rowmark.UnsupportedError, match="`wait`"):
        con.register("frame", pa.table({"wait": [timedelta(1)]}))


def test_numbers_cross_without_a_copy(con):
    table = pa.table({"n": np.arange(1000)})
    con.register("frame", table)
    (chunk,) = con.sql("SELECT * FROM frame").to_arrow()["n"].chunks
    assert chunk.buffers()[1].address == table["n"].chunk(0).buffers()[1].address


def test_parameters_keep_their_values(con):
    same = [
        array[row].as_py()
        for name, array in (COLUMNS | TIME).items()
        for row in range(3)
        if name not in ("map", "struct")
    ]
    same += [2**70, Decimal("1E+3"), datetime(2026, 1, 1, tzinfo=timezone(timedelta(hours=-3)))]
    identity = uuid.UUID(int=7)
    changed = [
        (identity, str(identity)),
        ((1, 2), [1, 2]),
        ({"k": 1}, [("k", 1)]),
        (np.int64(7), 7),
        (np.array([1.5]), [1.5]),
        (np.datetime64("2026-01-01T01:02:03", "ns"), datetime(2026, 1, 1, 1, 2, 3)),
        (pd.Timestamp("2026-01-01", tz="UTC"), datetime(2026, 1, 1, tzinfo=UTC)),
        (pd.NaT, None),
    ]
    for given, expected in [*zip(same, same, strict=True), *changed]:
        assert con.sql("SELECT ? AS v", [given]).to_pylist() == [{"v": expected}], given
    for value in object(), {1}, np.timedelta64(1, "ns"):
        with pytest.raises(TypeError, match="a parameter cannot be"):
            con.sql("SELECT ?", [value])
    endless = []
    endless.append(endless)
    for value in Decimal("NaN"), Decimal("1E+999999999"), 10**40, endless:
        with pytest.raises((rowmark.InvalidInputError, rowmark.UnsupportedError)):
            con.sql("SELECT ?", [value])


@pytest.mark.parametrize("ids", [[1, 2, 3], [7, 2, 1]])
def test_only_a_named_index_of_pandas_is_a_column(con, ids):
    frame = pd.DataFrame({"id": ids, "v": list("abc")})
    for given in frame.set_index("id"), frame.set_index("id", drop=False), frame.iloc[[0, 2, 1]]:
        con.register("frame", given)
        assert con.sql("SELECT * FROM frame ORDER BY v").to_pylist() == frame.to_dict("records")


def test_a_column_of_polars_may_be_all_null(con):
    con.sql("CREATE TABLE t AS SELECT 1L AS id, 5 AS v")
    con.table("t").upsert(pl.DataFrame({"id": [1], "v": [None]}), key="id")
    assert con.sql("SELECT * FROM t").to_pylist() == [{"id": 1, "v": None}]


def test_nanoseconds_are_rounded_down_before_1970_too(con):
    con.register("frame", pa.table({"at": pa.array([-1], pa.timestamp("ns"))}))
    assert con.sql("SELECT * FROM frame").to_pylist() == [{"at": MOMENT}]
