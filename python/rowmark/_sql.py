"""What the package's statements are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

Params = Sequence[object] | Mapping[str, object] | None


@runtime_checkable
class ArrowStream(Protocol):
    """A table of pyarrow, a frame of pandas or Polars, a relation of DuckDB, and the like."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


@dataclass(frozen=True)
class Expression:
    """SQL that computes a column's new value, where a plain string would be the value itself."""

    sql: str


class Values:
    """The values of a statement that has markers of the package's before those of the caller."""

    def __init__(self, params: Params) -> None:
        self._given = checked(params)
        self._own: list[object] = []

    def marker(self, value: object) -> str:
        self._own.append(value)
        return "?" if isinstance(self._given, list) else f":rowmark_{len(self._own)}"

    def all(self) -> Params:
        if isinstance(self._given, list):
            return [*self._own, *self._given]
        own = {f"rowmark_{number}": value for number, value in enumerate(self._own, 1)}
        return {**own, **(self._given or {})}


def checked(params: Params) -> list[object] | dict[str, object] | None:
    if isinstance(params, Mapping):
        return dict(params) or None
    if params is None or (isinstance(params, Sequence) and not isinstance(params, str | bytes)):
        return list(params or []) or None
    raise TypeError(
        "`params` is a list with a value for each `?`, or a dict with one for each `:name`"
    )


def quoted(*parts: str) -> str:
    return ".".join("`{}`".format(part.replace("`", "``")) for part in parts)


def names(columns: str | Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)
