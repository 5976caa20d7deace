"""DELETE, UPDATE and MERGE on Apache Iceberg and Delta Lake tables, without Spark."""

from rowmark._connection import Connection, connect, open
from rowmark._errors import (
    CancelledError,
    CheckFailedError,
    CommitUnknownError,
    ConflictError,
    CorruptError,
    Error,
    InternalError,
    InvalidInputError,
    NotFoundError,
    RowmarkWarning,
    UnavailableError,
    UnsupportedError,
)
from rowmark._native import VERSION
from rowmark._progress import Progress
from rowmark._result import Batch, BatchStream, Result, WriteReport
from rowmark._sql import ArrowStream, Expression
from rowmark._table import Table

__version__: str = VERSION

__all__ = [
    "ArrowStream",
    "Batch",
    "BatchStream",
    "CancelledError",
    "CheckFailedError",
    "CommitUnknownError",
    "ConflictError",
    "Connection",
    "CorruptError",
    "Error",
    "Expression",
    "InternalError",
    "InvalidInputError",
    "NotFoundError",
    "Progress",
    "Result",
    "RowmarkWarning",
    "Table",
    "UnavailableError",
    "UnsupportedError",
    "WriteReport",
    "connect",
    "open",
]
