"""Checks that what rowmark wrote to a Delta log is true, and is said as the protocol asks.

Readers forgive different faults. A checkpoint, above all, hides those of the commits before it.
"""

import json
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from harness.audit import FIELD_ID
from harness.delta.log import FileKey, Log, State, bodies, file_key
from harness.delta.schema import Schema, at
from harness.delta.statistics import BOUNDS, check_statistics, ordinal, read_statistics
from harness.layout import Record

MAINTENANCE = ("OPTIMIZE", "REORG", "REWRITE POSITION DELETES")
ROW_ID_FIELDS = ("baseRowId", "defaultRowCommitVersion")


def audit(log: Log) -> None:
    first = log.first_version()
    state = log.state(first) if first else State()
    # The first `add` of each path. If rowmark made that one, it wrote the file too.
    origins = {add["path"]: add for add in state.files.values()}
    our_adds: set[FileKey] = set()
    our_paths: set[str] = set()
    for version in range(first and first + 1, log.version + 1):
        adds = bodies(log.commits[version], "add")
        if log.is_ours(version):
            _check_removes(log.commits[version], state)
            our_adds |= set(map(file_key, adds))
            our_paths |= {add["path"] for add in adds} - origins.keys()
        before = dict(state.files)
        state.apply(log.commits[version])
        if log.is_ours(version):
            # Incremental readers go by this flag. A live file is added again to give it row ids.
            if _is_maintenance(log.commits[version]):
                _check_rearrangement(log.commits[version], before, state)
            else:
                assert all(add["dataChange"] == (file_key(add) not in before) for add in adds)
            _check_commit(log, version, state, origins)
            if version in log.checkpoints:
                _check_checkpoint(log, version, state)
        origins = {add["path"]: add for add in adds} | origins

    for key in our_adds & state.files.keys():
        add = state.files[key]
        _check_file(log, state, add, None if add["path"] in our_paths else origins[add["path"]])
    if state.setting("enableRowTracking") == "true":
        _check_row_ids(log, state)


def _is_maintenance(actions: list[Record]) -> bool:
    return bodies(actions, "commitInfo")[0]["operation"] in MAINTENANCE


def _check_rearrangement(
    actions: list[Record], before: dict[FileKey, Record], after: State
) -> None:
    assert not any(add["dataChange"] for add in bodies(actions, "add"))
    assert bodies(actions, "cdc") == []
    assert _visible_rows(before.values()) == _visible_rows(after.files.values())


def _visible_rows(adds: Iterable[Record]) -> int:
    return sum(
        read_statistics(add)["numRecords"] - (add.get("deletionVector") or {}).get("cardinality", 0)
        for add in adds
    )


def _check_removes(actions: list[Record], before: State) -> None:
    for remove in bodies(actions, "remove"):
        assert file_key(remove) in before.files, "a remove names no live path and vector"
        add = before.files[file_key(remove)]
        assert remove["dataChange"] != _is_maintenance(actions)
        assert remove["deletionTimestamp"] > 0
        assert remove["extendedFileMetadata"]
        for name in ("size", "partitionValues", *ROW_ID_FIELDS):
            assert _plain(remove.get(name)) == _plain(add.get(name)), name


def _check_commit(log: Log, version: int, after: State, origins: dict[str, Record]) -> None:
    actions = log.commits[version]
    assert all(len(action) == 1 for action in actions)
    assert all(len(bodies(actions, kind)) <= 1 for kind in ("commitInfo", "metaData", "protocol"))
    files = [log.locate(path) for path, _ in after.files]
    assert len(files) == len(set(files)), "a data file is live twice"

    if Schema(after.metadata).mapped:
        ids = re.findall(r'columnMapping\.id": ?(\d+)', after.metadata["schemaString"])
        assert len(ids) == len(set(ids))
        assert max(map(int, ids)) <= int(after.setting("columnMapping.maxColumnId") or 0)

    partition_keys = set(Schema(after.metadata).partition_keys)
    for file in bodies(actions, "add") + bodies(actions, "cdc"):
        assert file["partitionValues"].keys() == partition_keys
        if file["path"] not in origins:
            assert re.fullmatch(r"([\w.~/=+-]|%[0-9A-F]{2})+", file["path"], re.ASCII), "not a URI"
    for file in bodies(actions, "cdc"):
        assert after.setting("enableChangeDataFeed") == "true"
        assert file["dataChange"] is False
        assert file["path"].startswith("_change_data/")

    for add in bodies(actions, "add"):
        assert not add.get("deletionVector") or "deletionVectors" in after.features()
        origin = origins.get(add["path"])
        if origin and origin.get("baseRowId") is not None:
            assert [add[name] for name in ROW_ID_FIELDS] == [origin[name] for name in ROW_ID_FIELDS]
        elif not origin and "rowTracking" in after.features():
            assert add["defaultRowCommitVersion"] == version

    if after.setting("enableInCommitTimestamps") == "true":
        earlier = bodies(log.commits.get(version - 1, []), "commitInfo")
        last_time = earlier[0].get("inCommitTimestamp", 0) if earlier else 0
        assert actions[0]["commitInfo"]["inCommitTimestamp"] > last_time


def _check_file(log: Log, state: State, add: Record, foreign_origin: Record | None) -> None:
    path, schema = log.locate(add["path"]), Schema(state.metadata)
    assert add["size"] == path.stat().st_size
    content = pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()
    statistics, dead = read_statistics(add), log.dead_positions(add)
    if dead:
        assert add["deletionVector"]["cardinality"] == len(dead)
        assert dead.max() < content.num_rows
        assert statistics["tightBounds"] is False
    if dead or not foreign_origin:
        assert statistics["numRecords"] == content.num_rows

    if foreign_origin:
        assert _plain(add["partitionValues"]) == _plain(foreign_origin["partitionValues"])
        _check_same_bounds(statistics, read_statistics(foreign_origin), schema)
        return
    live_rows = [row for position, row in enumerate(content.to_pylist()) if position not in dead]
    ids = _field_ids(content.schema, ())
    for leaf in schema.leaves():
        if leaf.path[0] not in schema.partition_keys:
            check_statistics(statistics, leaf, live_rows)
        if leaf.path in ids and state.setting("columnMapping.mode") == "id":
            assert ids[leaf.path] == leaf.id


def _field_ids(fields: Any, parents: tuple[str, ...]) -> dict[tuple[str, ...], int | None]:
    ids: dict[tuple[str, ...], int | None] = {}
    for field in fields:
        path, id_ = (*parents, field.name), (field.metadata or {}).get(FIELD_ID)
        ids[path] = id_ and int(id_)
        if pa.types.is_struct(field.type):
            ids |= _field_ids(field.type, path)
    return ids


def _check_same_bounds(copy: Record, original: Record, schema: Schema) -> None:
    """A copy may leave a bound out, but not change it."""
    for leaf in schema.leaves():
        for name in BOUNDS:
            bounds = [at(each, (name, *leaf.path)) for each in (copy, original)]
            if None not in bounds and bounds[0] != bounds[1]:
                assert ordinal(bounds[0], leaf.type) == ordinal(bounds[1], leaf.type), leaf.path


def _check_row_ids(log: Log, state: State) -> None:
    """No two files have, or ever had, the same fresh row id."""
    adds = [add for actions in log.commits.values() for add in bodies(actions, "add")]
    ranges = {
        add["path"]: (add["baseRowId"], add["baseRowId"] + read_statistics(add)["numRecords"])
        for add in [*adds, *state.files.values()]
        if add.get("baseRowId") is not None
    }
    assert all(path in ranges for path, _ in state.files)
    ordered = sorted(ranges.values())
    assert all(end <= start for (_, end), (start, _) in pairwise(ordered))
    if ordered:
        highest = json.loads(state.domains["delta.rowTracking"])["rowIdHighWaterMark"]
        assert highest >= ordered[-1][1] - 1


def _check_checkpoint(log: Log, version: int, replayed: State) -> None:
    actions, stored = log.read_checkpoint(version), State()
    stored.apply(actions)
    assert bodies(actions, "commitInfo") == bodies(actions, "cdc") == []
    assert len(bodies(actions, "add")) == len(replayed.files)
    if replayed.setting("checkpointPolicy") == "v2":
        assert [each["version"] for each in bodies(actions, "checkpointMetadata")] == [version]

    assert _plain(stored.protocol) == _plain(replayed.protocol)
    assert _plain(stored.metadata) == _plain(replayed.metadata)
    assert (stored.domains, stored.transactions) == (replayed.domains, replayed.transactions)
    assert stored.files.keys() == replayed.files.keys()
    # VACUUM goes by the tombstones. Only those from before these tests can have expired.
    assert stored.tombstones.keys() <= replayed.tombstones.keys()
    for ours in filter(log.is_ours, range(version + 1)):
        removed = set(map(file_key, bodies(log.commits[ours], "remove")))
        assert removed & replayed.tombstones.keys() <= stored.tombstones.keys()
    for key, add in stored.files.items():
        _check_checkpointed_file(add, replayed.files[key], replayed)


def _check_checkpointed_file(add: Record, original: Record, state: State) -> None:
    copied = ("partitionValues", "size", "modificationTime", "deletionVector", "tags")
    for name in (*copied, *ROW_ID_FIELDS):
        assert _plain(add.get(name)) == _plain(original.get(name)), name
    if state.setting("checkpoint.writeStatsAsJson") == "false":
        assert not add.get("stats")

    wanted = read_statistics(original)
    copies = [read_statistics(add)]
    if wanted and state.setting("checkpoint.writeStatsAsStruct") == "true":
        copies.append(add["stats_parsed"])
    for copy in copies:
        assert copy.get("numRecords") == wanted.get("numRecords")
        assert (copy.get("tightBounds") is False) == (wanted.get("tightBounds") is False)
        _check_same_bounds(copy, wanted, Schema(state.metadata))


def _plain(value: Any) -> Any:
    """Without the difference between a field that is missing, null or empty."""
    if isinstance(value, dict):
        items = ((key, _plain(item)) for key, item in value.items())
        return {key: item for key, item in items if item is not None} or None
    return value
