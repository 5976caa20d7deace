"""Commits to a REST catalog whose answers get lost, and that others reach first."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.catalogs import rows_of
from harness.gateway import Response, refusal
from harness.rowmark import RowmarkError

ONCE = [(0, 1), (1, 1), (2, 1)]
QUICK = """ALTER TABLE {} SET TBLPROPERTIES (
    'commit.retry.min-wait-ms' = '1', 'commit.retry.max-wait-ms' = '1')"""


@pytest.fixture
def counters(rest):
    rest.create_counters(3, QUICK.format(rest.t))
    return rest


def increment(lake):
    return lake.rowmark.rows(f"UPDATE {lake.t} SET n = n + 1")[0][0]


def applied_then(lake, response, *statements):
    """The commit goes through, a rival runs its statements, and the client gets `response`."""

    def handle(request):
        assert lake.gateway.forward(request).status == 200
        if statements:
            lake.rival.run(*statements)
        return response

    return handle


def overtaken(lake, *statements):
    """A rival commits after the client's last look at the table."""

    def handle(request):
        lake.rival.run(*statements)
        return lake.gateway.forward(request)

    return handle


def test_a_commit_whose_answer_is_lost_counts_once(counters):
    portal = Response(200, b"<html>Sign in</html>")
    # A 409 is what a proxy reports that has repeated the request by itself.
    answers = [None, portal, *(refusal(status) for status in (408, 409, 500, 502, 503, 504))]
    for count, response in enumerate(answers, start=1):
        counters.gateway.on_commits(applied_then(counters, response))
        assert increment(counters) == 3
        assert len(counters.gateway.commits()) == 1
        assert counters.rows() == [(id, count) for id in range(3)]


def test_a_commit_that_lands_late_makes_its_repetition_a_conflict_and_counts_once(counters):
    def land_first(repetition):
        assert counters.gateway.forward(counters.gateway.commits()[0]).status == 200
        response = counters.gateway.forward(repetition)
        assert response.status == 409
        return response

    counters.gateway.on_commits(lambda _: refusal(503), land_first)
    assert increment(counters) == 3
    assert counters.rows() == ONCE


def test_a_commit_that_can_still_land_keeps_its_files_though_the_table_has_moved(counters):
    def hold(_):
        counters.rival.run(f"ALTER TABLE {counters.t} SET TBLPROPERTIES ('moved' = 'yes')")
        return refusal(504)

    def land_first(repetition):
        assert counters.gateway.forward(counters.gateway.commits()[0]).status == 200
        return counters.gateway.forward(repetition)

    counters.gateway.on_commits(hold, land_first)
    assert increment(counters) == 3
    assert counters.rows() == ONCE


@pytest.mark.parametrize("response", [None, refusal(429)], ids=["dropped", "429"])
def test_a_commit_that_did_not_arrive_is_sent_again_unchanged(counters, response):
    counters.gateway.on_commits(lambda _: response)
    assert increment(counters) == 3
    first, second = counters.gateway.commits()
    assert first.body == second.body
    assert counters.rows() == ONCE


@pytest.mark.parametrize("status", [409, 429])
def test_a_commit_that_is_always_put_off_fails_in_the_catalogs_words(counters, status):
    counters.gateway.on_commits(*[lambda _: refusal(status, "frozen for the audit")] * 20)
    with pytest.raises(RowmarkError, match="frozen for the audit"):
        increment(counters)
    assert len(counters.gateway.commits()) == 9
    assert counters.rows() == [(0, 0), (1, 0), (2, 0)]


def test_a_commit_that_never_gets_an_answer_is_unknown_and_can_still_be_applied(counters):
    counters.gateway.on_commits(*[lambda _: refusal(503)] * 20)
    with pytest.raises(RowmarkError, match="may or may not have happened"):
        increment(counters)
    assert counters.gateway.forward(counters.gateway.commits()[0]).status == 200
    assert counters.rows() == ONCE


def test_a_commit_that_has_expired_before_it_is_looked_for_counts_once(counters):
    t = counters.t
    expiry = f"CALL system.expire_snapshots('{t}', current_timestamp() + INTERVAL 1 DAY)"
    counters.gateway.on_commits(
        applied_then(counters, None, f"INSERT INTO {t} VALUES (9, 0)", expiry)
    )
    assert increment(counters) == 3
    assert counters.rows() == [*ONCE, (9, 0)]


def test_a_refused_commit_fails_at_once_and_leaves_no_file(counters):
    files = counters.s3.sizes()
    for status in (400, 401, 403, 404):
        counters.gateway.on_commits(lambda _, status=status: refusal(status, "not today"))
        with pytest.raises(RowmarkError, match=f"answered {status}.*not today"):
            increment(counters)
        assert len(counters.gateway.commits()) == 1
    assert counters.s3.sizes() == files


def test_definitions_whose_answer_is_lost_count_once(rest):
    t = rest.t
    for statement, since in [
        (f"CREATE TABLE {t} AS SELECT 1 AS id", []),
        (f"ALTER TABLE {t} ADD COLUMN v INT", [f"INSERT INTO {t} VALUES (2, 2)"]),
        (f"ALTER TABLE {t} CREATE TAG brief", [f"ALTER TABLE {t} DROP TAG brief"]),
    ]:
        rest.gateway.on_commits(applied_then(rest, None, *since))
        rest.rowmark.run(statement)
        assert len(rest.gateway.commits()) == 1
    assert (rest.rows(), list(rest.table().refs())) == ([(1, None), (2, 2)], ["main"])


def test_a_creation_that_is_answered_with_a_conflict_keeps_its_files_until_that_is_clear(rest):
    def handle(request):
        if request.is_commit:
            assert rest.gateway.forward(request).status == 200
            rest.gateway.handle = lambda _: refusal(403)
            return refusal(409)
        return rest.gateway.forward(request)

    rest.gateway.handle = handle
    quick = "TBLPROPERTIES ('commit.retry.min-wait-ms' = '1', 'commit.retry.max-wait-ms' = '1')"
    with pytest.raises(RowmarkError, match="may or may not have happened"):
        rest.rowmark.run(f"CREATE TABLE {rest.t} {quick} AS SELECT 1 AS id")
    assert rest.rows() == [(1,)]


def test_racing_writers_lose_nothing(counters):
    updates = [f"UPDATE {counters.t} SET n = n + 1"] * 3
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: counters.through_gateway({}).run(*updates), range(3)))
    assert counters.rows() == [(0, 9), (1, 9), (2, 9)]


def test_a_creation_that_is_overtaken_leaves_the_winners_table(rest):
    rest.gateway.on_commits(overtaken(rest, f"CREATE TABLE {rest.t} AS SELECT 1 AS id"))
    with pytest.raises(RowmarkError, match="already exists"):
        rest.rowmark.run(f"CREATE TABLE {rest.t} AS SELECT 2 AS id")
    assert rest.rows() == [(1,)]


def test_a_commit_never_passes_a_change_that_it_has_not_seen(rest):
    t = rest.t
    rest.create_counters(2, QUICK.format(t), f"ALTER TABLE {t} CREATE BRANCH side")
    rivals = [
        [f"UPDATE {t} SET n = n + 10"],
        [f"ALTER TABLE {t} ALTER COLUMN n TYPE BIGINT"],
        [f"ALTER TABLE {t} ADD PARTITION FIELD id"],
        [f"ALTER TABLE {t} WRITE ORDERED BY n"],
        [f"ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')"],
        # These take the sequence number and the row ids, and leave the main branch alone.
        [f"INSERT INTO {t}.branch_side VALUES (8, 0)"],
        [f"ALTER TABLE {t} CREATE BRANCH fresh", f"INSERT INTO {t}.branch_fresh VALUES (9, 0)"],
    ]
    for statements in rivals:
        rest.gateway.on_commits(overtaken(rest, *statements))
        assert increment(rest) == 3
        assert len(rest.gateway.commits()) == 2, statements

    table = rest.table()
    assert rows_of(table) == [(id, 10 + len(rivals)) for id in range(3)]
    numbers = [snapshot.sequence_number for snapshot in table.snapshots()]
    assert len(set(numbers)) == len(numbers)


def test_an_expiry_spares_a_snapshot_to_which_a_tag_has_just_moved(counters):
    t, first = counters.t, counters.table().metadata.current_snapshot_id
    counters.rival.run(f"DELETE FROM {t}", f"ALTER TABLE {t} CREATE TAG kept")
    counters.gateway.on_commits(
        overtaken(counters, f"ALTER TABLE {t} REPLACE TAG kept AS OF VERSION {first}")
    )
    counters.rowmark.run(
        f"CALL system.expire_snapshots('{t}', current_timestamp() + INTERVAL 1 DAY)"
    )
    assert b"remove-snapshots" in counters.gateway.commits()[0].body
    table = counters.table()
    assert len(rows_of(table, table.refs()["kept"].snapshot_id)) == 3


def test_a_rollback_to_a_snapshot_that_has_just_expired_fails(counters):
    t, first = counters.t, counters.table().metadata.current_snapshot_id
    counters.rival.run(f"UPDATE {t} SET n = 1")
    expiry = f"CALL system.expire_snapshots('{t}', current_timestamp() + INTERVAL 1 DAY)"
    counters.gateway.on_commits(overtaken(counters, expiry))
    with pytest.raises(RowmarkError, match=str(first)):
        counters.rowmark.run(f"CALL system.rollback_to_snapshot('{t}', {first})")
    assert counters.rows() == ONCE


def test_a_commit_to_a_table_that_was_replaced_by_another_runs_on_that_one(counters):
    t = counters.t
    counters.gateway.on_commits(
        overtaken(counters, f"DROP TABLE {t}", f"CREATE TABLE {t} AS SELECT 5 AS id, 5 AS n")
    )
    assert increment(counters) == 1
    assert counters.rows() == [(5, 6)]
    first, second = (json.loads(it.body)["requirements"][0] for it in counters.gateway.commits())
    assert first["uuid"] != second["uuid"]
