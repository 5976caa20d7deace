"""An exception for each kind of error. The kind says what the caller can do next."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rowmark._result import Result

# How many characters of a long line are shown on each side of an error.
_CONTEXT = 60


class RowmarkWarning(UserWarning):
    """What the caller should know although the statement succeeded."""


class Error(Exception):
    """The base of all of rowmark's errors."""

    message: str = ""
    hint: str | None = None

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class InvalidInputError(Error):
    """The statement or its data is wrong. Nothing was changed."""


class NotFoundError(Error):
    """A table, namespace, version or file does not exist."""


class UnsupportedError(Error):
    """The statement or the table uses a feature that rowmark cannot honour."""


class ConflictError(Error):
    """Other writers kept winning. Nothing was changed."""


class UnavailableError(Error):
    """The storage, the catalog or memory failed. Nothing was changed; trying again may work."""


class CorruptError(Error):
    """A file of the table is damaged."""


class CommitUnknownError(Error):
    """The commit may or may not have happened. Look at the table before running it again."""


class CancelledError(Error):
    """The query was interrupted earlier, and has no more rows to give."""


class InternalError(Error):
    """A fault in rowmark itself."""


class CheckFailedError(Error):
    """The statement ran, and found something wrong or left work undone. `result` has its rows."""

    result: "Result"

    def __reduce__(self) -> tuple[object, ...]:
        """The rows cannot go to another process."""
        return type(self), self.args


_BY_NAME = {it.__name__: it for it in Error.__subclasses__()}


def of_kind(
    kind: str, message: str, hint: str | None, place: tuple[str, int, int, int] | None
) -> Error:
    lines = [message, *(_excerpt(*place) if place else []), *([f"hint: {hint}"] if hint else [])]
    error = _BY_NAME.get(f"{kind}Error", Error)("\n".join(lines))
    error.message, error.hint = message, hint
    return error


def _excerpt(sql: str, line: int, column: int, length: int) -> list[str]:
    text = "".join(sql.split("\n")[line - 1 : line]).replace("\t", " ").rstrip()
    start = max(0, column - 1 - _CONTEXT)
    marks = "^" * max(1, min(length, _CONTEXT))
    return [f"  {text[start : column + _CONTEXT]}", f"  {' ' * (column - 1 - start)}{marks}"]
