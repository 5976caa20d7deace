"""The SQL catalog on PostgreSQL, shared with PyIceberg."""

import select
import socket
import socketserver
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import psycopg2
import pyarrow as pa
import pytest
from deltalake import DeltaTable
from pyiceberg.catalog.sql import SqlCatalog

from harness.catalogs import connect, rows_of, server
from harness.rowmark import RowmarkError
from harness.stores import RealS3

V0 = """
    CREATE TABLE iceberg_tables (
        catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL,
        table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000),
        previous_metadata_location VARCHAR(1000),
        PRIMARY KEY (catalog_name, table_namespace, table_name));
    CREATE TABLE iceberg_namespace_properties (
        catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
        property_key VARCHAR(255), property_value VARCHAR(1000),
        PRIMARY KEY (catalog_name, namespace, property_key))"""

COUNTERS = "CREATE TABLE t AS SELECT id, 0 AS n FROM range(3)"


def query(uri, sql):
    with closing(psycopg2.connect(uri)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else []


class Database:
    """An empty database of its own, with its warehouse on disk."""

    def __init__(self, folder):
        self.name, self.folder, self.s3 = f"d{uuid.uuid4().hex}", folder, RealS3()
        query(server("POSTGRES"), f"CREATE DATABASE {self.name}")
        self.uri = server("POSTGRES").removesuffix("postgres") + self.name
        self.rowmark = self.connect({})

    def connect(self, keys):
        own = {"type": "sql", "uri": self.uri, "warehouse": str(self.folder / "tables")}
        return connect(self.folder, own | keys, self.s3.properties)

    def pyiceberg(self, name="lake"):
        uri = self.uri.replace("postgresql:", "postgresql+psycopg2:")
        return closing(SqlCatalog(name, uri=uri, **self.s3.properties))

    def columns(self, table):
        sql = f"SELECT column_name FROM information_schema.columns WHERE table_name = '{table}'"
        return {name for (name,) in query(self.uri, sql)}


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path)


@contextmanager
def cutting_first_swap(uri, *, after_it_ran):
    """Gives an address through which the first commit to a table loses its connection."""
    target, swaps = urlsplit(uri), []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            client, is_cut = self.request, False
            with socket.create_connection((target.hostname, target.port)) as upstream:
                while True:
                    source = select.select([client, upstream], [], [])[0][0]
                    data = source.recv(1 << 16)
                    if not data or (is_cut and b"UPDATE 1" in data):
                        return
                    # Only a swap has two metadata files among its values.
                    if source is client and data.count(b".metadata.json") == 2:
                        swaps.append(data)
                        is_cut = len(swaps) == 1
                        if is_cut and not after_it_ran:
                            return
                    (upstream if source is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield uri.replace(f":{target.port}/", f":{relay.server_address[1]}/"), swaps
        finally:
            relay.shutdown()


def test_rowmark_and_pyiceberg_take_turns_on_tables_in_s3(database):
    keys = {"catalog-name": "shared", "warehouse": database.s3.url, "uri": f"jdbc:{database.uri}"}
    rowmark = database.connect(keys | database.s3.properties)
    rowmark.options |= {"s3.secret-access-key": "the catalog's own keys come first"}
    rowmark.run("CREATE NAMESPACE db", "CREATE TABLE db.ours AS SELECT id FROM range(3)")
    with database.pyiceberg("shared") as pyiceberg:
        ours, ids = pyiceberg.load_table("db.ours"), pa.table({"id": [7, 8]})
        assert (ours.format_version, ours.location()) == (2, f"{database.s3.url}/db/ours")
        ours.append(ids)
        pyiceberg.create_table("db.theirs", ids.schema, f"{database.s3.url}/theirs").append(ids)
        rowmark.run(
            "DELETE FROM db.ours WHERE id IN (SELECT id - 7 FROM db.theirs)",
            "UPDATE db.theirs SET id = -id",
        )
        assert rows_of(pyiceberg.load_table("db.ours")) == [(2,), (7,), (8,)]
        assert rows_of(pyiceberg.load_table("db.theirs")) == [(-8,), (-7,)]

        rowmark.run("DROP TABLE db.ours PURGE")
        assert pyiceberg.list_tables("db") == [("db", "theirs")]
    assert {name.split("/")[0] for name in database.s3.sizes()} == {"theirs"}


def test_rowmark_and_the_jdbc_catalog_behind_the_rest_server_take_turns(rest):
    keys = {"type": "sql", "uri": server("POSTGRES"), "catalog-name": "served"}
    direct = connect(rest.folder, keys | {"warehouse": rest.s3.url}, rest.s3.properties)
    rest.create_counters()
    direct.run(
        f"DELETE FROM {rest.t} WHERE id = 0", f"CREATE TABLE {rest.t}2 AS SELECT * FROM {rest.t}"
    )
    rest.rowmark.run(f"UPDATE {rest.t}2 SET n = 1")
    assert rest.rows() == [(1, 0), (2, 0)]
    assert sorted(direct.rows(f"SELECT * FROM {rest.t}2")) == [(1, 1), (2, 1)]

    # A table that two catalogs list is not in its own way.
    direct.config += f'\n[catalogs.again]\ntype = "rest"\nuri = "{server("REST")}"'
    assert direct.rows(f"CALL system.remove_orphan_files('{rest.t}')") == []


def test_a_delta_table_is_listed_where_other_engines_do_not_look(database):
    database.rowmark.run(COUNTERS)
    assert database.columns("rowmark_delta_tables") == set()
    database.rowmark.run(
        "CREATE TABLE d USING delta AS SELECT id FROM t",
        "DELETE FROM d WHERE id = 1",
        "ALTER TABLE d RENAME TO e",
    )
    assert [row[1] for row in database.rowmark.rows("SHOW TABLES")] == ["e", "t"]
    rows = DeltaTable(database.folder / "tables/default/d").to_pyarrow_table(engine="datafusion")
    assert sorted(rows["id"].to_pylist()) == [0, 2]
    with database.pyiceberg() as pyiceberg:
        assert pyiceberg.list_tables("default") == [("default", "t")]

    query(database.uri, "COMMENT ON TABLE rowmark_delta_tables IS 'rowmark format 2'")
    with pytest.raises(RowmarkError, match="use a newer rowmark"):
        database.rowmark.run("SHOW TABLES")


def test_the_older_layout_is_used_as_it_is(database):
    query(database.uri, V0)
    columns = database.columns("iceberg_tables")
    rows = database.rowmark.rows(
        COUNTERS, "ALTER TABLE t RENAME TO u", "DELETE FROM u WHERE id > 0", "SELECT * FROM u"
    )
    assert (rows, database.columns("iceberg_tables")) == ([(0, 0)], columns)


def test_reading_needs_no_right_to_write_and_lays_nothing_out(database):
    assert database.rowmark.rows("SHOW TABLES") == []
    assert database.columns("iceberg_tables") == set()
    database.rowmark.run(COUNTERS)
    user = database.name
    query(database.uri, f"CREATE USER {user} PASSWORD 'p/@#'; GRANT pg_read_all_data TO {user}")
    reader, files = (
        database.connect({"user": user, "password": "p/@#"}),
        sorted(database.folder.glob("tables/**/*.*")),
    )
    assert reader.rows("SELECT count(*) FROM t") == [(3,)]
    with pytest.raises(RowmarkError, match="permission denied") as error:
        reader.run("UPDATE t SET n = 1")
    assert "may or may not" not in str(error.value)
    assert sorted(database.folder.glob("tables/**/*.*")) == files


def test_writers_that_start_on_a_new_database_together_lose_nothing(database):
    statements = [COUNTERS.replace("TABLE", "TABLE IF NOT EXISTS"), *["UPDATE t SET n = n + 1"] * 3]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: database.connect({}).run(*statements), range(4)))
    with database.pyiceberg() as pyiceberg:
        assert rows_of(pyiceberg.load_table("default.t")) == [(0, 12), (1, 12), (2, 12)]


def test_a_serialization_failure_is_a_lost_race(database):
    database.rowmark.run(COUNTERS)
    # A sequence is not rolled back, so only the first swap fails.
    query(
        database.uri,
        """CREATE SEQUENCE swaps;
        CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('swaps') = 1 THEN RAISE serialization_failure; END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER fail_once BEFORE UPDATE ON iceberg_tables
        FOR EACH ROW EXECUTE FUNCTION fail_once()""",
    )
    assert database.rowmark.rows("UPDATE t SET n = n + 1", "SELECT sum(n) FROM t") == [(3,)]


@pytest.mark.parametrize(("after_it_ran", "sent"), [(True, 1), (False, 2)])
def test_a_swap_that_loses_its_connection_counts_once(database, after_it_ran, sent):
    database.rowmark.run(COUNTERS)
    with cutting_first_swap(database.uri, after_it_ran=after_it_ran) as (uri, swaps):
        database.connect({"uri": uri}).run("UPDATE t SET n = n + 1")
    assert len(swaps) == sent
    with database.pyiceberg() as pyiceberg:
        assert rows_of(pyiceberg.load_table("default.t")) == [(0, 1), (1, 1), (2, 1)]


def test_a_failure_to_connect_names_its_cause_and_no_password(database):
    password = urlsplit(database.uri).password
    for keys, cause in [
        ({"uri": database.uri.replace(password, "wrong-secret")}, "password authentication failed"),
        ({"uri": f"{database.uri}_missing"}, "does not exist"),
        ({"uri": f"{database.uri}?sslmode=require"}, "TLS"),
    ]:
        with pytest.raises(RowmarkError, match=f"cannot use the catalog lake .*{cause}") as error:
            database.connect(keys).run("SHOW TABLES")
        assert "wrong-secret" not in str(error.value)
        assert password not in str(error.value)
