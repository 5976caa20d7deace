"""Apache Iceberg's own REST catalog servlet, over a JDBC catalog in PostgreSQL and S3."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from process import HOST, free_port, is_listening, running

# It starts sooner, and is not busy for long enough to gain from the second compiler.
JAVA_OPTIONS = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


@contextmanager
def serve(peers: Path, folder: Path, variables: Mapping[str, str]) -> Iterator[dict[str, str]]:
    if not {"ROWMARK_TEST_S3_ENDPOINT", "ROWMARK_TEST_POSTGRES"} <= variables.keys():
        raise SystemExit("the server rest needs the servers s3 and postgres")
    database = urlsplit(variables["ROWMARK_TEST_POSTGRES"])
    login = f"user={database.username}&password={database.password}"
    port, warehouse = free_port(), f"s3://{variables['ROWMARK_TEST_S3_BUCKET']}/rest"
    properties = {
        "host": HOST,
        "port": port,
        "uri": f"jdbc:postgresql://{HOST}:{database.port}{database.path}?{login}",
        "warehouse": warehouse,
        "endpoint": variables["ROWMARK_TEST_S3_ENDPOINT"],
        "key": variables["ROWMARK_TEST_S3_ACCESS_KEY"],
        "secret": variables["ROWMARK_TEST_S3_SECRET_KEY"],
    }
    command = [f"{peers}/java/bin/java", *JAVA_OPTIONS, "-cp", f"{peers}/rest-catalog/*"]
    command += ["org.eclipse.jetty.xml.XmlConfiguration"]
    command += [f"{key}={value}" for key, value in properties.items()]
    with running(
        [*command, Path(__file__).with_name("rest.jetty.xml")],
        log=folder / "log",
        is_ready=lambda: is_listening(port),
        env={"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true"},
    ):
        yield {
            "ROWMARK_TEST_REST": f"http://{HOST}:{port}",
            "ROWMARK_TEST_REST_WAREHOUSE": warehouse,
        }
