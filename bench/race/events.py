"""An event lake: 1,000 days in a file each, with a UUID for each event and a name for each user."""

from pathlib import Path

import duckdb

from statements import DeleteListed, Query, Upsert
from suite import Dataset, Suite, Workload

DAYS = 1000
BATCHES = [f"batch_{number}" for number in range(10)]
BATCH_ROWS = 1000
ERASED_USERS = 1000
COLUMNS = ("event_id", "user_id", "kind", "amount", "page", "event_day")
CHECK = Query(
    "SELECT count(*) AS n, sum(amount) AS a,"
    " sum(CASE WHEN kind = 'corrected' THEN 1 ELSE 0 END) AS x FROM {t}"
)
# The event with the number `n`. Hashes stand in for chance, so that every run has the same data.
EVENT = """
    md5(n::TEXT)::UUID::TEXT AS event_id,
    'user-' || md5((hash(n, 1) % {users})::TEXT)[:12] AS user_id,
    ['view', 'click', 'cart', 'buy'][(1 + hash(n, 2) % 4)::INT] AS kind,
    (hash(n, 3) % 10000)::BIGINT AS amount,
    '/shop/' || hash(n, 4) % 5000 AS page,
    DATE '2024-01-01' + least(n // {daily}, {last_day})::INT AS event_day"""


def lake(scratch: Path, scale: float) -> Suite:
    workloads = [
        Workload("cdc-10", [Upsert(it, ("event_day", "event_id"), COLUMNS) for it in BATCHES]),
        Workload("erase-1000", [DeleteListed("erased", "user_id")]),
    ]
    return Suite("events", generate(scratch, scale), workloads)


def generate(scratch: Path, scale: float) -> Dataset:
    data = Dataset(scratch / f"events-{scale:g}", [*BATCHES, "erased"], CHECK, "event_day")
    if data.source(data.sources[-1]).exists():
        return data
    daily = max(10, int(1000 * scale))
    total = DAYS * daily
    event = EVENT.format(users=total // 20, daily=daily, last_day=DAYS - 1)
    data.rows.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as db:
        db.sql("SET enable_progress_bar = false")
        for part in range(10):
            numbers = f"range({part * total // 10}, {(part + 1) * total // 10}) t(n)"
            db.sql(f"SELECT {event} FROM {numbers}").write_parquet(f"{data.rows}/{part}.parquet")
        for batch, name in enumerate(BATCHES):
            # A fifth are new. Of the others, half are of the last two days.
            age = f"-ln((1 + hash(i, {batch}) % 1000000) / 1000000) * {3 * daily}"
            number = f"if(i % 5 = 0, {total + batch * BATCH_ROWS} + i, {total - 1} - ({age})::INT)"
            numbers = f"(SELECT DISTINCT {number} AS n FROM range({BATCH_ROWS}) t(i))"
            rows = f"SELECT * REPLACE ('corrected' AS kind) FROM (SELECT {event} FROM {numbers})"
            db.sql(rows).write_parquet(str(data.source(name)))
        users = f"SELECT DISTINCT user_id FROM (SELECT {event} FROM range({ERASED_USERS}) t(n))"
        db.sql(users).write_parquet(str(data.source("erased")))
    return data
