"""An upsert as one MERGE, which never gives the table a key twice."""

from collections.abc import Callable

from rowmark._errors import InvalidInputError
from rowmark._result import Result
from rowmark._sql import quoted

Run = Callable[[str], Result]


def upsert(run: Run, table: str, view: str, keys: list[str]) -> Result:
    columns = [quoted(it) for it in run(f"SELECT * FROM {view} LIMIT 0").columns]
    sides = {quoted(key): _compared(run, table, view, key) for key in keys}
    named = ", ".join(f"{given} AS {key}" for key, (_, given) in sides.items())
    groups = ", ".join(given for _, given in sides.values())
    twice = run(f"SELECT {named} FROM {view} s GROUP BY {groups} HAVING count(*) > 1 LIMIT 1")
    for row in twice.to_pylist():
        raise InvalidInputError(f"the data has more than one row with the key {row}")
    matches = " AND ".join(f"{stored} <=> {given}" for stored, given in sides.values())
    assignments = ", ".join(f"t.{it} = s.{it}" for it in columns)
    values = ", ".join(f"s.{it}" for it in columns)
    return run(
        f"MERGE INTO {table} t USING {view} s ON {matches}\n"
        f"WHEN MATCHED THEN UPDATE SET {assignments}\n"
        f"WHEN NOT MATCHED THEN INSERT ({', '.join(columns)}) VALUES ({values})"
    )


def _compared(run: Run, table: str, view: str, name: str) -> tuple[str, str]:
    """A key column of `t` and of `s`, such that they are equal if they would be once stored."""
    key = quoted(name)
    ours, theirs = (run(f"SELECT {key} FROM {it} LIMIT 0")._rows for it in (table, view))
    ((spelling, wanted),), ((_, given),) = ours.columns, theirs.columns
    value = f"s.{key}"
    if given != wanted:
        value = f"CAST({value} AS {wanted})"
    if given not in (wanted, "void"):
        is_kept = f"CAST({value} AS {given}) <=> s.{key}"
        for row in run(f"SELECT {key} FROM {view} s WHERE NOT ({is_kept}) LIMIT 1").to_pylist():
            raise InvalidInputError(f"the key {row} does not fit the table's type, {wanted}")
    if ours.is_padded[0]:
        return f"rtrim(t.{key})", f"rtrim({value})"
    if wanted == "string" and _is_uuid(run, table, key):
        odd = run(f"SELECT {key} FROM {view} s WHERE length({value}) <> 36 LIMIT 1")
        for row in odd.to_pylist():
            raise InvalidInputError(f"the key {row} is not a UUID as text, with its four hyphens")
        return f"t.{key}", f"lower({value})"
    if wanted in ("string", "binary"):
        has_empty = run(f"SELECT 1 FROM {view} s WHERE length({value}) = 0 LIMIT 1").to_pylist()
        if has_empty and _stores_empty_as_null(run, table, spelling):
            value = f"if(length({value}) = 0, NULL, {value})"
    return f"t.{key}", value


def _is_uuid(run: Run, table: str, key: str) -> bool:
    facts = run(f"DESCRIBE {table} {key}").to_pylist()
    return {"info_name": "data_type", "info_value": "uuid"} in facts


def _stores_empty_as_null(run: Run, table: str, column: str) -> bool:
    (detail,) = run(f"DESCRIBE DETAIL {table}").to_pylist()
    partition_columns = [it.lower() for it in detail["partitionColumns"]]
    return detail["format"] == "delta" and column.lower() in partition_columns
