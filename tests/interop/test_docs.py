"""The manual's code blocks run, and its links lead somewhere.

A page's blocks run in their order, in one folder. One that cannot run here stands below a line
`<!-- not run: why -->`. Syntax and output have no language.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import rowmark
from harness.readers import install_duckdb_extensions
from harness.rowmark import PATIENCE_SECONDS, PROJECT, binary

PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")])
BLOCK = re.compile(r"^(<!-- not run: .+? -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A command that never ends goes to the background, and has to be alive a little later.
COMMAND = """#!/usr/bin/env bash
case " $* " in
  *" serve "* | *" cluster "* | *" --follow "* | *" --watch "*)
    {0} "$@" >/dev/null 2>&1 & sleep 3; kill -0 $! ;;
  *) exec {0} "$@" ;;
esac
"""
DEBEZIUM = {"op": "c", "after": {"id": 90, "name": "Grace"}, "source": {"lsn": 2}}
INPUTS = {
    "changes.csv": "id,name,version,op\n1,Alan,2,U\n",
    "inbox/1.json": json.dumps(DEBEZIUM),
    "today.csv": "user_id\nu7\n",
    "nightly.sql": "SELECT 1;",
}


def blocks_of(page):
    found = BLOCK.findall(page.read_text())
    return [
        (kind, code) for excuse, kind, code in found if kind not in ("", "mermaid") and not excuse
    ]


class Reader:
    """Somebody who has the tables and files of the examples, and follows one page."""

    def __init__(self, folder, text):
        self.folder, self.groups = folder, []
        for name, content in {**INPUTS, "bin/rowmark": COMMAND.format(binary())}.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(content)
        (folder / "bin/rowmark").chmod(0o755)
        self.con = rowmark.connect(folder / "data/warehouse")
        self.con.sql(self.local(Path(__file__).with_name("docs_lake.sql").read_text()))
        for name in "orders", "changes":
            pq.write_table(
                self.con.table("db.orders").read().to_arrow(), folder / f"{name}.parquet"
            )
        if not re.search(r"CREATE TABLE orders\b", text):
            self.con.sql("CREATE TABLE orders USING delta AS SELECT * FROM db.orders")
            for id_ in range(10, 18):
                self.con.sql(f"DELETE FROM orders WHERE id = {id_}")
        if "import duckdb" in text:
            install_duckdb_extensions(folder)
        self.variables = os.environ | {
            "HOME": str(folder),
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "PYTHONPATH": str(PROJECT / "python"),
            "ROWMARK_WAREHOUSE": str(folder / "data/warehouse"),
            "ROWMARK_TOKEN": "of-the-manual",
        }

    def local(self, code):
        """With this folder's paths and ids in place of the examples'."""
        stand_ins = {
            "00007-5e1f.metadata.json": lambda: max(self.folder.glob("data/returns/*/*.json")).name,
            r"(?<![\w.])/data/": lambda: f"{self.folder}/data/",
            "20260131-5f0c2a9e": lambda: self.last("CALL system.erasures('events')", "request"),
            "5781947118336215154": lambda: self.last("DESCRIBE HISTORY db.orders", "version"),
            "2026-01-31 18:00:00": lambda: self.last("SELECT string(now()) AS t", "t"),
        }
        for pattern, actual in stand_ins.items():
            code = re.sub(pattern, lambda _, actual=actual: str(actual()), code)
        return code

    def last(self, sql, column):
        return self.con.sql(sql).to_pylist()[-1][column]

    def run(self, *command, script=""):
        with (self.folder / "output").open("w+") as output:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.variables,
                start_new_session=True,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )
            self.groups.append(process.pid)
            process.communicate(script.encode(), timeout=PATIENCE_SECONDS)
            output.seek(0)
            assert process.returncode == 0, (command, script, output.read())

    def follow(self, blocks):
        for kind, code in blocks:
            if kind == "sh":
                for line in re.split(r"(?<!\\)\n(?=rowmark )", code):
                    self.run("bash", "-euo", "pipefail", "-c", self.local(line))
            elif kind == "sql":
                self.run("rowmark", "sql", script=self.local(code))
            elif kind == "toml":
                assert tomllib.loads(code)
                self.variables |= dict.fromkeys(re.findall(r"\$\{(\w+)}", code), "set")
                (self.folder / "rowmark.toml").write_text(self.local(code))
                self.run("rowmark", "--config", "rowmark.toml", "sql", "SET rowmark.write_mode")
            elif kind == "json":
                assert json.loads(code)
            else:
                assert kind == "python"
        python = "\n".join(code for kind, code in blocks if kind == "python")
        self.run(sys.executable, "-", script=self.local(python))

    def leave(self):
        for group in self.groups:
            try:
                os.killpg(group, signal.SIGKILL)
            except ProcessLookupError:
                continue


@pytest.mark.parametrize("page", [it for it in PAGES if blocks_of(it)], ids=lambda it: it.stem)
def test_the_code_of_a_page_runs(page, tmp_path):
    reader = Reader(tmp_path, page.read_text())
    try:
        reader.follow(blocks_of(page))
    finally:
        reader.leave()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


def test_each_link_leads_to_a_file_and_a_heading():
    broken, reached = [], set()
    for page in PAGES:
        for link in re.findall(r"]\(([^)\s]+)\)", BLOCK.sub("", page.read_text())):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            reached.add(target)
            if "://" not in link and not (
                target.exists() and (not anchor or anchor in anchors(target))
            ):
                broken.append((page.name, link))
    assert broken == []
    assert set(PAGES) - reached == {PROJECT / "README.md"}
