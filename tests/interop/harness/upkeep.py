"""What a table leaves on disk, for the tests of maintenance."""

import os
import time
from pathlib import Path

import pyarrow.parquet as pq

DAY = 24 * 3600


def files_in(folder: Path) -> set[Path]:
    """Without the checksum files that Hadoop keeps beside its own."""
    return {path for path in folder.rglob("[!.]*") if path.is_file()}


def age(files: set[Path]) -> None:
    """Makes the files older than any default retention of data."""
    then = time.time() - 20 * DAY
    for file in files:
        os.utime(file, (then, then))


def chunks(file: Path) -> list[dict[str, bytes]]:
    """For each row group of a Parquet file, the stored bytes of each column."""
    content, footer = file.read_bytes(), pq.read_metadata(file)
    groups = []
    for group in map(footer.row_group, range(footer.num_row_groups)):
        stored = {}
        for column in map(group.column, range(group.num_columns)):
            start = column.dictionary_page_offset or column.data_page_offset
            stored[column.path_in_schema] = content[start : start + column.total_compressed_size]
        groups.append(stored)
    return groups


def codecs(file: Path) -> set[str]:
    footer = pq.read_metadata(file)
    groups = map(footer.row_group, range(footer.num_row_groups))
    return {group.column(n).compression for group in groups for n in range(group.num_columns)}
