"""As much of an Iceberg REST catalog as DuckDB needs for one table, over PyIceberg's SQL catalog.

It runs within DuckDB's process, so that no JVM competes for the cores.
"""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError
from pyiceberg.schema import Schema
from pyiceberg.table import CommitTableRequest
from pyiceberg.table.metadata import TableMetadata, TableMetadataV3
from pyiceberg.typedef import IcebergBaseModel

Json = dict[str, Any]

NAME = ("db", "t")
# A staged table is created at once, so its commit has only these left to do.
AFTER_CREATION = ("add-snapshot", "set-snapshot-ref", "set-properties")
S3_VARIABLES = {
    "s3.endpoint": "AWS_ENDPOINT_URL",
    "s3.access-key-id": "AWS_ACCESS_KEY_ID",
    "s3.secret-access-key": "AWS_SECRET_ACCESS_KEY",
    "s3.region": "AWS_REGION",
}

# PyIceberg does not write version 3 yet, though it has all of its fields.
TableMetadataV3.model_dump_json = IcebergBaseModel.model_dump_json  # type: ignore[method-assign]


class RestCatalog:
    def __init__(self, home: Path, warehouse: str) -> None:
        self.is_local = not warehouse.startswith("s3:")
        store = {} if self.is_local else {k: os.environ[v] for k, v in S3_VARIABLES.items()}
        uri = f"sqlite:///{home}/catalog.db"
        self.tables = SqlCatalog("bench", uri=uri, warehouse=warehouse, **store)
        server = ThreadingHTTPServer(("127.0.0.1", 0), self.handler())
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.uri = f"http://127.0.0.1:{server.server_port}"

    def register(self, metadata: Path) -> None:
        self.tables.create_namespace(NAME[0])
        self.tables.register_table(NAME, str(metadata))

    def answer(self, method: str, path: list[str], body: Json) -> Json | None:
        match method, path:
            case _, ["config"]:
                return {"defaults": {}, "overrides": {}}
            case "POST", ["namespaces"]:
                self.tables.create_namespace(NAME[0])
                return {"namespace": NAME[:1]}
            case _, ["namespaces"]:
                return {"namespaces": self.tables.list_namespaces()}
            case _, ["namespaces", name]:
                properties = self.tables.load_namespace_properties(name)
                return {"namespace": [name], "properties": properties}
            case "POST", ["namespaces", _, "tables"]:
                return self.create(body)
            case _, ["namespaces", name, "tables"]:
                names = self.tables.list_tables(name)
                return {"identifiers": [{"namespace": it[:-1], "name": it[-1]} for it in names]}
            case "POST", ["namespaces", _, "tables", _]:
                return self.commit(body)
            case _, ["namespaces", namespace, "tables", name]:
                table = self.tables.load_table((namespace, name))
                return loaded(table.metadata_location, table.metadata)
            case "POST", ["transactions", "commit"]:
                self.commit(*body["table-changes"])
                return None
        raise NotImplementedError(f"{method} {path}")

    def create(self, body: Json) -> Json:
        schema = Schema.model_validate(body["schema"])
        table = self.tables.create_table(NAME, schema, properties=body.get("properties") or {})
        if self.is_local:
            Path(table.location(), "data").mkdir()
        return loaded(table.metadata_location, table.metadata)

    def commit(self, body: Json) -> Json:
        if any(it["type"] == "assert-create" for it in body["requirements"]):
            updates = [it for it in body["updates"] if it["action"] in AFTER_CREATION]
            body = {"requirements": [], "updates": updates}
        identifier = {"namespace": NAME[:1], "name": NAME[1]}
        request = CommitTableRequest.model_validate({**body, "identifier": identifier})
        # PyIceberg loads the table itself, and wants only its name and a way to its files.
        table: Any = SimpleNamespace(name=lambda: NAME, io=self.tables._load_file_io())
        done = self.tables.commit_table(table, request.requirements, request.updates)
        return loaded(done.metadata_location, done.metadata)

    def handler(self) -> type[BaseHTTPRequestHandler]:
        catalog, lock = self, threading.Lock()

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
                path = urlsplit(self.path).path.strip("/").split("/")[1:]
                try:
                    with lock:
                        answer = catalog.answer(self.command, path, body)
                    status = 204 if answer is None or self.command == "HEAD" else 200
                except (NoSuchNamespaceError, NoSuchTableError) as error:
                    kind, status = type(error).__name__.replace("Error", "Exception"), 404
                    answer = {"error": {"message": str(error), "type": kind, "code": status}}
                is_empty = status == 204 or self.command == "HEAD"
                content = b"" if is_empty else json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_HEAD = do_POST = serve  # noqa: N815 - the base class names them

            def log_message(self, format: str, *args: object) -> None:
                pass

        return Handler


def loaded(location: str, metadata: TableMetadata) -> Json:
    return {"metadata-location": location, "metadata": json.loads(metadata.model_dump_json())}
