"""Connecting to a warehouse."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import currentframe
from uuid import uuid4

from rowmark import _native
from rowmark._errors import CheckFailedError, InvalidInputError, NotFoundError, RowmarkWarning
from rowmark._frames import prepared
from rowmark._progress import ProgressOption, watching
from rowmark._result import Result
from rowmark._sql import ArrowStream, Params, checked, quoted
from rowmark._table import Table

# Their tables and frames hold all their rows already.
_IN_MEMORY = "pandas", "polars", "pyarrow"


def connect(
    warehouse: str | os.PathLike[str] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    memory_limit: str | None = None,
    secret: str | None = None,
    cluster: str | None = None,
    progress: ProgressOption = True,
) -> "Connection":
    """Opens a warehouse folder, which the first write creates.

    The arguments are the command line's, with its defaults and environment variables. `progress`
    is shown in a notebook or on a terminal. A function in its place is called with each
    `Progress`, and an exception from it cancels the statement.
    """
    folder = warehouse or os.environ.get("ROWMARK_WAREHOUSE") or "warehouse"
    file = config or os.environ.get("ROWMARK_CONFIG") or None
    return Connection(_native.Session(folder, file, memory_limit, secret, cluster), progress)


def open(path: str | os.PathLike[str], *, config: str | os.PathLike[str] | None = None) -> Table:
    """The table in a folder or at a URL. An Iceberg table opened so is read-only."""
    connection, location = connect(config=config), os.fspath(path)
    if ":/" not in location:
        location = os.path.abspath(location)  # noqa: PTH100 (links stay as they are)
    try:
        return connection.table(quoted("delta", location))
    except (NotFoundError, InvalidInputError):
        try:
            return connection.table(quoted("iceberg", location))
        except NotFoundError:
            raise NotFoundError(f"there is no Delta or Iceberg table at {location}") from None


class Connection:
    """A session with its own settings and temporary views. Threads can share one."""

    def __init__(self, session: _native.Session, progress: ProgressOption) -> None:
        self._open_session: _native.Session | None = session
        self._progress = progress

    def sql(self, sql: str, params: Params = None) -> Result:
        """Runs Spark SQL. A write has committed when this returns.

        `params` has a value for each `?`, or for each `:name`. Of several statements, the result
        is the last one's, and those before an error stay committed.
        """
        *earlier, last = _native.split(sql) or [sql]
        values = checked(params)
        if earlier and isinstance(values, list):
            raise InvalidInputError("a script of several statements takes parameters only by name")
        for statement in earlier:
            for _ in self._execute(statement, values).batches():
                pass
        return self._execute(last, values)

    def table(self, name: str) -> Table:
        """`name` is as SQL spells it, such as `sales.orders`."""
        name = quoted(*_native.name_parts(name))
        self._execute(f"DESCRIBE TABLE {name}")
        return Table(self, name)

    def register(self, name: str, data: ArrowStream) -> None:
        """Makes the data a temporary view, in place of any of that name.

        A table of pyarrow, pandas or Polars is shared, and must not be changed meanwhile. Anything
        else is read now, and what the memory limit has no room for goes to a temporary file.
        """
        if not isinstance(data, ArrowStream):
            raise TypeError(
                f"a {type(data).__name__} has no `__arrow_c_stream__`; "
                "give a table of pyarrow, pandas or Polars"
            )
        library = type(data).__module__.partition(".")[0]
        is_in_memory = library in _IN_MEMORY and hasattr(data, "__len__")
        self._session().register(name, prepared(data, library), is_in_memory)

    def unregister(self, name: str) -> None:
        self._execute(f"DROP VIEW IF EXISTS {quoted(name)}")

    def set(self, key: str, value: str | int | bool) -> None:
        """Changes a setting, such as `rowmark.audit.reason`."""
        if not re.fullmatch(r"\w+(\.\w+)*", key):
            raise InvalidInputError(f"there is no setting {key!r}")
        # SET takes no parameters.
        text = str(value).lower() if isinstance(value, bool) else str(value)
        self._execute("SET {} = '{}'".format(key, re.sub(r"['\\]", r"\\\g<0>", text)))

    def close(self) -> None:
        """Lets go of its views and caches. Results that it has given can still be read."""
        self._open_session = None

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _session(self) -> _native.Session:
        session = self._open_session
        if session is None:
            raise InvalidInputError("the connection is closed")
        return session

    def _execute(self, statement: str, params: Params = None) -> Result:
        with watching(self._progress) as watcher:
            rows = self._session().execute(statement, checked(params), watcher)
        for warning in rows.warnings:
            warnings.warn(warning, RowmarkWarning, stacklevel=_callers_level())
        result = Result(rows, self._progress)
        if rows.failure is not None:
            error = CheckFailedError(rows.failure)
            error.result = result
            raise error
        return result

    @contextmanager
    def _viewing(self, data: ArrowStream) -> Iterator[str]:
        name = f"data_{uuid4().hex}"
        self.register(name, data)
        try:
            yield name
        finally:
            self.unregister(name)


def _callers_level() -> int:
    """Of the first frame outside this package."""
    frame, level = currentframe(), 0
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    return level
