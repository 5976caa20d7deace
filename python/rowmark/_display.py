"""The first rows of a result, as text and as HTML."""

from html import escape

MAX_ROWS = 20
_MAX_WIDTH = 100


def as_text(columns: list[tuple[str, str]], rows: list[tuple[object, ...]]) -> str:
    lines = [*(list(map(_printable, it)) for it in zip(*columns, strict=True)), *_cells(rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(2, ["-" * width for width in widths])
    texts = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return "\n".join([*texts, _count(rows)])


def as_html(columns: list[tuple[str, str]], rows: list[tuple[object, ...]]) -> str:
    head = "".join(
        f"<th>{escape(name)}<br><small>{escape(kind)}</small></th>" for name, kind in columns
    )
    lines = ("".join(f"<td>{escape(cell)}</td>" for cell in line) for line in _cells(rows))
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    # The classes keep a notebook from taking `$` for mathematics.
    table = '<table class="tex2jax_ignore mathjax_ignore">'
    note = f"<small>{_count(rows)}</small>"
    return f"{table}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{note}"


def _cells(rows: list[tuple[object, ...]]) -> list[list[str]]:
    return [
        ["NULL" if it is None else _printable(str(it)) for it in row] for row in rows[:MAX_ROWS]
    ]


def _printable(text: str) -> str:
    short = text if len(text) <= _MAX_WIDTH else f"{text[: _MAX_WIDTH - 1]}…"
    return "".join(it if it.isprintable() else repr(it)[1:-1] for it in short)


def _count(rows: list[tuple[object, ...]]) -> str:
    if len(rows) > MAX_ROWS:
        return f"(the first {MAX_ROWS} rows)"
    return "(1 row)" if len(rows) == 1 else f"({len(rows)} rows)"
