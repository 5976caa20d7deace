"""A table's files as they lie on disk, decoded by libraries that share no code with rowmark."""

import gzip
import json
import struct
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastavro
import pyarrow.parquet as pq
from pyroaring import BitMap64

Record = dict[str, Any]

DATA, POSITION_DELETES, EQUALITY_DELETES = range(3)
EXISTING, ADDED, DELETED = range(3)


def local(location: str) -> Path:
    """Iceberg's locations are not escaped, with or without a scheme."""
    return Path("/" + location.removeprefix("file:").lstrip("/"))


@dataclass(frozen=True)
class Manifest:
    listed: Record
    header: dict[str, str]
    entries: list[Record]

    def live_files(self) -> list[Record]:
        """The files, each with what it inherits: its `spec_id` and `sequence_number`."""
        return [
            entry["data_file"]
            | {
                "content": entry["data_file"].get("content", DATA),
                "spec_id": self.listed["partition_spec_id"],
                "sequence_number": self._sequence_number(entry),
            }
            for entry in self.entries
            if entry["status"] != DELETED
        ]

    def _sequence_number(self, entry: Record) -> int:
        own: int | None = entry.get("sequence_number")
        return self.listed.get("sequence_number", 0) if own is None else own


class Layout:
    """The current snapshot of one metadata file."""

    def __init__(self, metadata_location: str) -> None:
        self._metadata_file = local(metadata_location)
        content = self._metadata_file.read_bytes()
        compressed = content.startswith(b"\x1f\x8b")
        self.metadata: Record = json.loads(gzip.decompress(content) if compressed else content)
        snapshots = {each["snapshot-id"]: each for each in self.metadata.get("snapshots", [])}
        self.snapshot: Record = snapshots.get(self.metadata.get("current-snapshot-id"), {})
        self.manifests = _manifests(self.snapshot) if self.snapshot else []

    def files(self, content: int = DATA) -> list[Record]:
        """The live files of one kind, oldest first."""
        live = (file for manifest in self.manifests for file in manifest.live_files())
        wanted = (file for file in live if file["content"] == content)
        return sorted(wanted, key=lambda file: file["sequence_number"])

    def paths(self, content: int = DATA) -> list[str]:
        return [file["file_path"] for file in self.files(content)]

    def dead_positions(self) -> dict[str, set[int]]:
        """What all live vectors and position-delete files say, by data file."""
        dead = defaultdict(set)
        for file in self.files(POSITION_DELETES):
            for path, position in read_positions(file):
                dead[path].add(position)
        return dict(dead)

    def referenced(self) -> set[Path]:
        """Every file that the metadata or one of its snapshots needs."""
        locations = [each["metadata-file"] for each in self.metadata.get("metadata-log", [])]
        locations += [each["statistics-path"] for each in self.metadata.get("statistics", [])]
        for snapshot in self.metadata["snapshots"]:
            locations.append(snapshot["manifest-list"])
            for manifest in _manifests(snapshot):
                locations.append(manifest.listed["manifest_path"])
                locations += [file["file_path"] for file in manifest.live_files()]
        return {self._metadata_file, *map(local, locations)}


def is_vector(file: Record) -> bool:
    return bool(file["file_format"].upper() == "PUFFIN")


def read_positions(file: Record) -> list[tuple[str, int]]:
    """The data files and positions in one vector or position-delete file, in stored order."""
    if is_vector(file):
        return [(file["referenced_data_file"], position) for position in _read_vector(file)]
    rows = pq.ParquetFile(local(file["file_path"])).read().to_pylist()
    return [(row["file_path"], row["pos"]) for row in rows]


def read_puffin_blobs(location: str) -> list[Record]:
    content = local(location).read_bytes()
    length, flags, magic = struct.unpack("<iI4s", content[-12:])
    footer = content[-16 - length : -12]
    assert content[:4] == footer[:4] == magic == b"PFA1"
    assert flags == 0
    blobs: list[Record] = json.loads(footer[4:])["blobs"]
    return blobs


def _read_vector(file: Record) -> BitMap64:
    start = file["content_offset"]
    content = local(file["file_path"]).read_bytes()
    return unframe_vector(content[start : start + file["content_size_in_bytes"]])


def unframe_vector(blob: bytes) -> BitMap64:
    """Iceberg and Delta store a vector as the same bytes."""
    length, body, checksum = blob[:4], blob[4:-4], blob[-4:]
    assert int.from_bytes(length, "big") == len(body)
    assert body[:4] == b"\xd1\xd3\x39\x64"
    assert int.from_bytes(checksum, "big") == zlib.crc32(body)
    return BitMap64.deserialize(body[4:])


def _manifests(snapshot: Record) -> list[Manifest]:
    _, listed = _read_avro(snapshot["manifest-list"])
    return [Manifest(each, *_read_avro(each["manifest_path"])) for each in listed]


def _read_avro(location: str) -> tuple[dict[str, str], list[Any]]:
    with local(location).open("rb") as file:
        reader = fastavro.reader(file)
        return reader.metadata, list(reader)
