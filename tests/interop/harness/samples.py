"""Awkward values of each type, as SQL that Spark and rowmark both take."""

from collections.abc import Iterable

SMILE = "\U0001f600"
LAST_CHARACTER = "\U0010ffff"

_MOMENTS = [
    "1969-12-31 23:59:59.999999",
    "1970-01-01 00:00:00",
    "1969-12-30 23:59:59.000001",
    "1900-03-01 00:30:00",
    "2024-02-29 23:00:00.000900",
    "9999-12-31 23:59:59.999999",
]

# By column name: its type, and six values.
SAMPLES: dict[str, tuple[str, list[str]]] = {
    "flag": ("BOOLEAN", ["true", "false"] * 3),
    "small": ("INT", ["-1", "0", "34", "-10", "2147483647", "-2147483640"]),
    "big": ("BIGINT", ["-1", "0", "34", "-10", "9223372036854775807", "-9223372036854775800"]),
    "single": ("FLOAT", ["-1.5", "0.0", "0.1", "'Infinity'", "'NaN'", "3.4e38"]),
    "real": ("DOUBLE", ["-1.5", "0.0", "0.1", "'-Infinity'", "'NaN'", "4.9e-324"]),
    "price": ("DECIMAL(9, 2)", ["-0.01", "0", "14.20", "1.28", "-1.28", "9999999.99"]),
    "total": ("DECIMAL(18, 4)", ["-0.0001", "0", "14.2", "0.0128", "-3.2768", "9" * 14 + ".9999"]),
    "huge": ("DECIMAL(38, 10)", ["-1e-10", "0", "14.2", "1", "-" + "9" * 27, "9" * 28 + ".5"]),
    "text": (
        "STRING",
        ["''", "'iceberg'", f"'é{SMILE}{SMILE}é'", "'a b/c'", f"'{'k' * 16}{SMILE}'", "'null'"],
    ),
    "bytes": ("BINARY", ["X''", "X'00'", "X'00010203'", "X'FF'", f"X'7F{'FF' * 20}'", "X'2F'"]),
    "day": ("DATE", [f"'{moment[:10]}'" for moment in _MOMENTS]),
    "instant": ("TIMESTAMP", [f"'{moment}'" for moment in _MOMENTS]),
    "clock": ("TIMESTAMP_NTZ", [f"'{moment}'" for moment in _MOMENTS]),
}


def sample_columns(names: Iterable[str]) -> str:
    """The column list of a table with `id` and these columns."""
    return "(id INT, " + ", ".join(f"`{name}` {SAMPLES[name][0]}" for name in names) + ")"


def sample_literal(name: str, index: int) -> str:
    sql_type, values = SAMPLES[name]
    return f"CAST({values[index]} AS {sql_type})"


def sample_values(names: Iterable[str], first_id: int = 0) -> str:
    """Seven rows for `sample_columns`, numbered from `first_id`. The last has only NULLs."""
    names = list(names)
    rows = [[sample_literal(name, index) for name in names] for index in range(len(_MOMENTS))]
    rows.append(["NULL"] * len(names))
    numbered = (f"({id_}, {', '.join(row)})" for id_, row in enumerate(rows, first_id))
    return "VALUES " + ", ".join(numbered)
