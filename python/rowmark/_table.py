"""One table, and the statements that are most often run on it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from rowmark import _native
from rowmark._errors import InvalidInputError
from rowmark._result import Result
from rowmark._sql import ArrowStream, Expression, Params, Values, names, quoted
from rowmark._upsert import upsert

if TYPE_CHECKING:
    from rowmark._connection import Connection

Location = str | os.PathLike[str]
Key = Mapping[str, object]
Keys = Location | ArrowStream | Key | Sequence[Key]


class Table:
    """Each method runs on the table as it is then. A `where` is SQL, with markers for `params`."""

    def __init__(self, connection: "Connection", name: str) -> None:
        self._connection = connection
        self._name = name

    @property
    def connection(self) -> "Connection":
        return self._connection

    @property
    def name(self) -> str:
        """As it can stand in a statement."""
        return self._name

    def __repr__(self) -> str:
        return f"<rowmark.Table {'.'.join(_native.name_parts(self._name))}>"

    def read(
        self,
        where: str | None = None,
        params: Params = None,
        *,
        columns: Sequence[str] | None = None,
        version: int | None = None,
    ) -> Result:
        chosen = "*" if columns is None else ", ".join(map(quoted, names(columns)))
        past = "" if version is None else f" VERSION AS OF {version:d}"
        return self._connection._execute(
            f"SELECT {chosen} FROM {self._name}{past}{_where(where)}", params
        )

    def history(self) -> Result:
        """The commits, newest first."""
        return self._connection._execute(f"DESCRIBE HISTORY {self._name}")

    def append(self, data: ArrowStream) -> Result:
        """Its columns are matched by name."""
        with self._connection._viewing(data) as view:
            return self._connection._execute(
                f"INSERT INTO {self._name} BY NAME SELECT * FROM {view}"
            )

    def delete(self, where: str, params: Params = None) -> Result:
        # Not `_where`: a None that was passed by mistake must not delete everything.
        return self._connection._execute(f"DELETE FROM {self._name} WHERE " + where, params)

    def update(
        self, values: Mapping[str, object], where: str | None = None, params: Params = None
    ) -> Result:
        """`values` has a value or an `Expression` for each column, or for a field as in `a.b`."""
        if not values:
            raise InvalidInputError("an update needs at least one column")
        bound = Values(params)
        assignments = ", ".join(
            f"{quoted(*_native.name_parts(column))} = "
            + (f"({it.sql}\n)" if isinstance(it, Expression) else bound.marker(it))
            # The package's own markers have to come before any of the caller's.
            for column, it in sorted(values.items(), key=lambda it: isinstance(it[1], Expression))
        )
        return self._connection._execute(
            f"UPDATE {self._name} SET {assignments}{_where(where)}", bound.all()
        )

    def upsert(self, data: ArrowStream, key: str | Sequence[str]) -> Result:
        """Updates the rows whose key the data has, and inserts its others, in one commit.

        NULL is a key like any other, and no key may come twice. Columns that the data lacks keep
        their values.
        """
        if not names(key):
            raise InvalidInputError("an upsert needs a key")
        with self._connection._viewing(data) as view:
            return upsert(self._connection._execute, self._name, view, names(key))

    def apply(
        self,
        events: Location | Sequence[Location] | ArrowStream,
        key: str | Sequence[str],
        sequence: str,
        *,
        op_column: str | None = None,
        batch_id: str | None = None,
        input_format: Literal["csv", "json", "parquet", "debezium"] | None = None,
        new_columns: Literal["refuse", "add", "skip"] = "refuse",
        null_if_absent: bool = False,
        rejects: Location | None = None,
        options: Mapping[str, str] | None = None,
    ) -> Result:
        """Applies change events, as `rowmark apply` does: the highest sequence of a key wins."""
        with self._files(events) as files:
            return self._call(
                "apply",
                files=files,
                key=names(key),
                sequence=sequence,
                op_column=op_column,
                batch_id=batch_id,
                input_format=input_format,
                new_columns=new_columns,
                null_if_absent=null_if_absent,
                rejects=rejects and os.fspath(rejects),
                options={**_origin(events, "<events>"), **(options or {})} or None,
            )

    def erase(
        self,
        where: str | None = None,
        *,
        keys: Keys | None = None,
        reason: str,
        requested_by: str,
        approved_by: str | None = None,
        policy: str | None = None,
        ticket: str | None = None,
        agent: str | None = None,
        due: str | None = None,
        now: bool = False,
        dry_run: bool = False,
    ) -> Result:
        """Makes an erasure request, as `rowmark erase` does.

        `keys` is a dict of columns and values, a list of such, a frame, or a file.
        """
        with self._key_file(keys) as file:
            return self._call(
                "erase",
                where=where,
                keys=file,
                options=_origin(keys, "<keys>") or None,
                reason=reason,
                requested_by=requested_by,
                approved_by=approved_by,
                policy=policy,
                ticket=ticket,
                agent=agent,
                due=due,
                now=now,
                dry_run=dry_run,
            )

    def erasures(self, *, complete: bool = False) -> Result:
        """The requests, after finishing the open ones if `complete`."""
        return self._call("erasures", complete=complete)

    def verify(self, request: str, where: str | None = None, *, keys: Keys | None = None) -> Result:
        """Reads every file, and raises `CheckFailedError` if the subject remains in one."""
        with self._key_file(keys) as file:
            options = _origin(keys, "<keys>") or None
            return self._call("verify", request=request, where=where, keys=file, options=options)

    def health(self, *, probe: bool = False, check: bool = False) -> Result:
        """Figures and advice. With `check`, a crossed threshold raises `CheckFailedError`."""
        return self._call("health", probe=probe, check=check)

    def maintain(
        self, *, dry_run: bool = False, max_bytes: int | None = None, max_time: str | None = None
    ) -> Result:
        """Purges, compacts and cleans up where it pays."""
        return self._call("maintain", dry_run=dry_run, max_bytes=max_bytes, max_time=max_time)

    def _call(self, procedure: str, **arguments: object) -> Result:
        given = {"table": self._name} | {
            name: it for name, it in arguments.items() if it is not None
        }
        markers = ", ".join(f"`{name}` => ?" for name in given)
        return self._connection._execute(
            f"CALL system.{procedure}({markers})", list(given.values())
        )

    @contextmanager
    def _files(self, source: Location | Sequence[Location] | ArrowStream) -> Iterator[list[str]]:
        if isinstance(source, str | os.PathLike):
            yield [os.fspath(source)]
        elif isinstance(source, ArrowStream):
            with TemporaryDirectory() as folder, self._connection._viewing(source) as view:
                rows = self._connection._execute(f"SELECT * FROM {view}")
                yield [_saved(rows, folder)]
        else:
            yield [os.fspath(path) for path in source]

    @contextmanager
    def _key_file(self, keys: Keys | None) -> Iterator[str | None]:
        if keys is None:
            yield None
        elif isinstance(keys, str | os.PathLike | ArrowStream):
            with self._files(keys) as (file,):
                yield file
        else:
            with TemporaryDirectory() as folder:
                yield _saved(self._rows_of([keys] if isinstance(keys, Mapping) else keys), folder)

    def _rows_of(self, keys: Sequence[Key]) -> Result:
        if not keys or any(
            not isinstance(it, Mapping) or it.keys() != keys[0].keys() for it in keys
        ):
            raise InvalidInputError("`keys` needs at least one dict, and the same columns in each")
        if any(isinstance(value, list | tuple) for key in keys for value in key.values()):
            raise InvalidInputError("a key has one value for each column; give a list of dicts")
        columns = list(keys[0])
        rows = ", ".join([f"({', '.join('?' * len(columns))})"] * len(keys))
        query = f"SELECT * FROM VALUES {rows} AS given({', '.join(map(quoted, columns))})"
        return self._connection._execute(query, [key[name] for key in keys for name in columns])


def _where(condition: str | None) -> str:
    return "" if condition is None else f" WHERE {condition}"


def _origin(source: object, name: str) -> dict[str, str]:
    """The option by which errors call a temporary file `name`."""
    paths = source if isinstance(source, list | tuple) else [source]
    is_stored = source is None or all(isinstance(it, str | os.PathLike) for it in paths)
    return {} if is_stored else {"origin": name}


def _saved(rows: Result, folder: str) -> str:
    path = Path(folder, "rows.parquet")
    rows._rows.write_parquet(path)
    return str(path)
