"""Expressions and queries give the same types and values in Spark and in rowmark.

Each file in `expressions/` has one case to a line: a query, or an expression that is evaluated for
every row of `t`. `! ` in front marks a case that fails in both. `SET` lines hold for their file.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from harness.rowmark import PROJECT, RowmarkError

CASES = Path(__file__).with_name("expressions")
VIEWS = CASES / "views.sql"
DIFFERENCES = CASES / "differences.sql"
FILES = sorted(set(CASES.glob("*.sql")) - {VIEWS, DIFFERENCES})

# Spark takes about as long for this many expressions as for one.
EXPRESSIONS_PER_QUERY = 40

ERRORS = (RowmarkError, PySparkException, Py4JJavaError)
FAILS = "fails"


def lines(path: Path) -> list[str]:
    text = path.read_text(encoding="utf-8")
    return [line for line in text.split("\n") if line and not line.startswith("--")]


def is_query(case: str) -> bool:
    return case.startswith(("SELECT ", "WITH ", "VALUES "))


class Evaluator:
    """Asks one engine for the type of a case and for its values, cast to strings."""

    def __init__(self, engine: Any, settings: list[str], views: list[str] | None = None) -> None:
        self._engine = engine
        self._setup = [*settings, *(view.removesuffix(";") for view in views or lines(VIEWS))]
        self._is_ready = False

    def outcomes(self, cases: list[str]) -> Iterator[tuple[str, Any]]:
        """For cases that are expected to work."""
        yield from ((case, self.outcome(case)) for case in cases if is_query(case))
        expressions = [case for case in cases if not is_query(case)]
        for start in range(0, len(expressions), EXPRESSIONS_PER_QUERY):
            batch = expressions[start : start + EXPRESSIONS_PER_QUERY]
            try:
                yield from zip(batch, self._expressions(batch), strict=True)
            except ERRORS:
                yield from ((case, self.outcome(case)) for case in batch)

    def outcome(self, case: str) -> Any:
        try:
            return self._query(case) if is_query(case) else self._expressions([case])[0]
        except ERRORS as error:
            if "internal error" in str(error):
                raise
            return FAILS

    def _expressions(self, cases: list[str]) -> list[Any]:
        items = (
            f"typeof({case}) AS type{index}, CAST(({case}) AS STRING) AS value{index}"
            for index, case in enumerate(cases)
        )
        rows = sorted(self._run(f"SELECT id, {', '.join(items)} FROM t"), key=lambda row: row["id"])
        return [
            [rows[0][f"type{index}"], *(row[f"value{index}"] for row in rows)]
            for index in range(len(cases))
        ]

    def _query(self, case: str) -> Any:
        rows = self._run(
            f"SELECT typeof(struct(*)) AS type, CAST(struct(*) AS STRING) AS value FROM ({case})"
        )
        values = [row["value"] for row in rows]
        is_ordered = " ORDER BY " in case.rpartition(")")[2]
        types = {row["type"].replace("`", "") for row in rows}
        return [*types, *(values if is_ordered else sorted(values))]

    def _run(self, statement: str) -> list[dict[str, Any]]:
        if not self._is_ready:
            for preparation in self._setup:
                self._engine.sql(preparation)
            self._is_ready = True
        try:
            rows: list[dict[str, Any]] = self._engine.sql(statement)
        except RowmarkError:
            # The connection has ended, and its views with it.
            self._is_ready = False
            raise
        return rows


@pytest.fixture
def spark_session(spark):
    """Spark with settings and views of its own, which other tests do not see."""

    class Session:
        def __init__(self):
            self._session = spark.session.newSession()

        def sql(self, statement):
            return [row.asDict() for row in self._session.sql(statement).collect()]

    return Session()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_spark_and_rowmark_agree(path, spark_session, rowmark):
    settings = [line for line in lines(path) if line.startswith("SET ")]
    failing = [line.removeprefix("! ") for line in lines(path) if line.startswith("! ")]
    working = [line for line in lines(path) if not line.startswith(("SET ", "! "))]
    theirs, ours = Evaluator(spark_session, settings), Evaluator(rowmark, settings)

    expected = dict(theirs.outcomes(working))
    assert [case for case, outcome in expected.items() if outcome == FAILS] == []
    assert dict(ours.outcomes(working)) == expected
    assert [case for case in failing if theirs.outcome(case) != FAILS] == []
    assert [case for case in failing if ours.outcome(case) != FAILS] == []


def test_the_known_differences_are_still_differences(spark_session, rowmark):
    theirs, ours = Evaluator(spark_session, []), Evaluator(rowmark, [])
    assert [case for case in lines(DIFFERENCES) if theirs.outcome(case) == ours.outcome(case)] == []


def test_the_manual_shows_every_known_difference():
    manual = "".join(page.read_text(encoding="utf-8") for page in PROJECT.glob("docs/*.md"))
    assert [case for case in lines(DIFFERENCES) if f"`{case}`" not in manual] == []
