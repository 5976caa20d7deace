"""A Delta log as it lies on disk, replayed by code that shares nothing with rowmark."""

import json
import re
from base64 import b85decode
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote
from uuid import UUID

import pyarrow.parquet as pq
from pyroaring import BitMap64

from harness.layout import Record, local, unframe_vector

# A logical file: its path as the log spells it, and where its vector is.
FileKey = tuple[str, tuple[str, str, int | None] | None]

_ALPHANUMERIC = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_Z85_TO_BASE85 = str.maketrans(
    _ALPHANUMERIC + ".-:+=^!/*?&<>()[]{}@%$#",
    _ALPHANUMERIC.swapcase() + "!#$%&()*+-;<=>?@^_`{|}~",
)


def file_key(action: Record) -> FileKey:
    vector = action.get("deletionVector")
    place = vector and (vector["storageType"], vector["pathOrInlineDv"], vector.get("offset"))
    return action["path"], place


def bodies(actions: Iterable[Record], kind: str) -> list[Record]:
    """The actions of one kind."""
    return [action[kind] for action in actions if action.get(kind) is not None]


@dataclass
class State:
    """What a run of actions comes to."""

    protocol: Record = field(default_factory=dict)
    metadata: Record = field(default_factory=dict)
    files: dict[FileKey, Record] = field(default_factory=dict)
    tombstones: dict[FileKey, Record] = field(default_factory=dict)
    domains: dict[str, str] = field(default_factory=dict)
    transactions: dict[str, int] = field(default_factory=dict)

    def apply(self, actions: list[Record]) -> None:
        for protocol in bodies(actions, "protocol"):
            # The order of features has no meaning, and Spark changes it.
            self.protocol = {
                k: sorted(v) if isinstance(v, list) else v for k, v in protocol.items()
            }
        self.metadata = [self.metadata, *bodies(actions, "metaData")][-1]
        for remove in bodies(actions, "remove"):
            self.files.pop(file_key(remove), None)
            self.tombstones[file_key(remove)] = remove
        for add in bodies(actions, "add"):
            self.tombstones.pop(file_key(add), None)
            self.files[file_key(add)] = add
        for domain in bodies(actions, "domainMetadata"):
            self.domains[domain["domain"]] = domain["configuration"]
            if domain["removed"]:
                del self.domains[domain["domain"]]
        self.transactions |= {txn["appId"]: txn["version"] for txn in bodies(actions, "txn")}

    def setting(self, key: str) -> str | None:
        value: str | None = self.metadata["configuration"].get(f"delta.{key}")
        return value

    def features(self) -> set[str]:
        """Those that the protocol lists, which is none below writer version 7."""
        return set(self.protocol.get("writerFeatures") or [])


class Log:
    """The log of the table in `root`, together with any of its files that lie in `attic`."""

    def __init__(self, root: Path, attic: Path) -> None:
        self.root = root
        self.commits: dict[int, list[Record]] = {}
        self.checkpoints: dict[int, list[Path]] = defaultdict(list)
        for path in sorted([*root.glob("_delta_log/*"), *attic.glob("*")], key=lambda p: p.name):
            if re.fullmatch(r"\d{20}\.json", path.name):
                self.commits[int(path.name[:20])] = _read_actions(path)
            elif re.fullmatch(r"\d{20}\.checkpoint\..*(parquet|json)", path.name):
                self.checkpoints[int(path.name[:20])].append(path)
        self.version = max([*self.commits, *self.checkpoints])

    def first_version(self) -> int:
        """Where replay starts: at 0, or at a checkpoint if the commits before it are gone."""
        whole_from = self.version + 1
        while whole_from - 1 in self.commits:
            whole_from -= 1
        return whole_from and min(each for each in self.checkpoints if each >= whole_from - 1)

    def state(self, version: int | None = None) -> State:
        first, state = self.first_version(), State()
        state.apply(self.read_checkpoint(first) if first else self.commits[0])
        for later in range(first + 1, (self.version if version is None else version) + 1):
            state.apply(self.commits[later])
        return state

    def last(self, kind: str) -> list[Record]:
        """The newest commit's actions of one kind."""
        return bodies(self.commits[self.version], kind)

    def is_ours(self, version: int) -> bool:
        infos = bodies(self.commits.get(version, []), "commitInfo")
        return any(info.get("engineInfo", "").startswith("rowmark/") for info in infos)

    def read_checkpoint(self, version: int) -> list[Record]:
        actions = [action for path in self.checkpoints[version] for action in _read_actions(path)]
        for sidecar in bodies(actions, "sidecar"):
            path = self.root / "_delta_log/_sidecars" / unquote(sidecar["path"])
            assert path.stat().st_size == sidecar["sizeInBytes"]
            actions += _read_actions(path)
        return actions

    def locate(self, path: str) -> Path:
        """The file that an action names."""
        return local(unquote(path)) if path.startswith("file:") else self.root / unquote(path)

    def dead_positions(self, add: Record) -> BitMap64:
        vector = add.get("deletionVector")
        if not vector:
            return BitMap64()
        text, size = vector["pathOrInlineDv"], vector["sizeInBytes"]
        if vector["storageType"] == "i":
            return BitMap64.deserialize(_decode_z85(text)[4:size])
        content = self._vector_file(vector).read_bytes()
        assert content[0] == 1, "the format version of a vector file"
        return unframe_vector(content[vector["offset"] :][: size + 8])

    def referenced(self) -> set[Path]:
        """The data and vector files of the newest version."""
        adds = self.state().files.values()
        vectors = [add["deletionVector"] for add in adds if add.get("deletionVector")]
        stored = (self._vector_file(each) for each in vectors if each["storageType"] != "i")
        return {*stored, *(self.locate(add["path"]) for add in adds)}

    def _vector_file(self, vector: Record) -> Path:
        text: str = vector["pathOrInlineDv"]
        if vector["storageType"] != "u":
            return self.locate(text)
        return self.root / text[:-20] / f"deletion_vector_{UUID(bytes=_decode_z85(text[-20:]))}.bin"


def _decode_z85(text: str) -> bytes:
    return b85decode(text.translate(_Z85_TO_BASE85))


def _read_actions(path: Path) -> list[Record]:
    if path.suffix == ".json":
        return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    rows = pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()
    actions: list[Record] = rows.to_pylist(maps_as_pydicts="strict")
    return actions
