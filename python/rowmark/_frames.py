"""What the frames of pandas and Polars need before they can cross as Arrow."""

from typing import Any

from rowmark._sql import ArrowStream


def prepared(data: ArrowStream, library: str) -> ArrowStream:
    if library in ("pandas", "polars") and not hasattr(data, "columns"):
        raise TypeError(f"a {type(data).__name__} is no table; `to_frame()` makes it one")
    if library == "pandas":
        return _without_index(data)
    if library == "polars":
        return _with_plain_nulls(data)
    return data


def _without_index(frame: Any) -> ArrowStream:
    """Left to itself, an index becomes a column or is lost, depending on its values."""
    named = [it for it in frame.index.names if it is not None and it not in frame.columns]
    plain: ArrowStream = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    return plain


def _with_plain_nulls(frame: Any) -> ArrowStream:
    """Polars gives its null type a buffer, which only pyarrow forgives."""
    has_nulls = any("Null" in str(it) for it in frame.dtypes)
    plain: ArrowStream = frame.to_arrow() if has_nulls else frame
    return plain
