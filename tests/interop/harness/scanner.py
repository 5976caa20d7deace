"""Looks for a marker in every file of a folder, with other people's decoders."""

import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq


def places_with(marker: str, folder: Path) -> list[Path]:
    """The files and folders that have it in their names or their contents."""
    return sorted(
        path
        for path in folder.rglob("*")
        if marker in unquote(path.name)
        or (path.is_file() and any(marker in text for text in _texts(path.read_bytes())))
    )


def _texts(content: bytes) -> Iterator[str]:
    # The bytes show footers, page indexes, logs, and SQLite's pages with their free space.
    yield content.decode("latin-1")
    if content.startswith(b"\x1f\x8b"):
        yield from _texts(gzip.decompress(content))
    elif content.startswith(b"Obj\x01"):
        yield from map(repr, fastavro.reader(io.BytesIO(content)))
    elif content.startswith(b"PAR1"):
        yield from _parquet_texts(content)


def _parquet_texts(content: bytes) -> Iterator[str]:
    file = pq.ParquetFile(pa.BufferReader(content))
    yield repr(file.read().to_pylist())
    # A dictionary can have a value that no row uses.
    strings = [field.name for field in file.schema_arrow if field.type == pa.string()]
    encoded = pq.ParquetFile(pa.BufferReader(content), read_dictionary=strings)
    for group in range(encoded.num_row_groups):
        for column in encoded.read_row_group(group, strings).columns:
            for chunk in column.chunks:
                yield repr(chunk.dictionary.to_pylist())
