"""OAuth2, SigV4 and vended credentials, asked for by a gateway in front of the real servers."""

import json
import sys
import time
from dataclasses import replace
from urllib.parse import parse_qsl

import pytest

from harness.gateway import Gateway, Response, answer, refusal, signed
from harness.rowmark import RowmarkError

ONCE = [(0, 1), (1, 1), (2, 1)]
SECRET = "s3cr3t+/ &word"


class Issuer:
    """Hands out OAuth2 tokens, and lets through only the requests that have a live one."""

    def __init__(self, gateway, *, life=3600, status=401):
        self.gateway, self.life, self.status = gateway, life, status
        self.issued, self.live, self.refused = 0, set(), 0
        gateway.handle = self.handle

    def handle(self, request):
        if request.path.endswith("/tokens"):
            return self.issue(dict(parse_qsl(request.body.decode())))
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.live:
            self.refused += 1
            return refusal(self.status, f"the token {token} has expired")
        return self.gateway.forward(request)

    def issue(self, form):
        if form.pop("client_secret") != SECRET:
            return answer({"error": "invalid_client", "error_description": "not wrong-secret"}, 401)
        assert form == {
            "grant_type": "client_credentials",
            "client_id": "me",
            "scope": "PRINCIPAL_ROLE:ALL",
        }
        self.issued += 1
        self.live.add(token := f"issued-token-{self.issued}")
        return answer({"access_token": token, "token_type": "bearer", "expires_in": self.life})


CLIENT = {"credential": f"me:{SECRET}", "scope": "PRINCIPAL_ROLE:ALL"}


@pytest.mark.parametrize("status", [401, 419])
def test_a_token_that_expires_just_before_the_commit_is_replaced(rest, status):
    rest.create_counters()
    issuer = Issuer(rest.gateway, status=status)

    def handle(request):
        if request.is_commit and issuer.issued == 1:
            issuer.live.clear()
        return issuer.handle(request)

    rest.gateway.handle = handle
    rest.through_gateway(CLIENT).run(f"UPDATE {rest.t} SET n = n + 1")
    assert (rest.rows(), issuer.issued, issuer.refused) == (ONCE, 2, 1)


def test_a_token_is_replaced_before_it_expires_by_a_server_that_gets_no_headers(rest):
    rest.create_counters()
    issuer = Issuer(rest.gateway, life=1)

    def handle(request):
        response = issuer.handle(request)
        if request.path.endswith("/tables/t") and not outlived:
            outlived.append(request)
            time.sleep(1)
            issuer.live.clear()
        return response

    outlived, rest.gateway.handle = [], handle
    with Gateway(rest.gateway.url) as tokens:
        tokens.handle = issuer.handle
        keys = {"oauth2-server-uri": f"{tokens.url}/tokens", "header.X-Key": "private"}
        rest.through_gateway(CLIENT | keys).run(f"UPDATE {rest.t} SET n = n + 1")
    assert (rest.rows(), issuer.refused) == (ONCE, 0)
    assert len(tokens.requests) == issuer.issued >= 2
    assert not any("x-key" in request.headers for request in tokens.requests)


def test_a_bearer_token_is_sent_and_a_tables_own_token_commits(rest):
    rest.create_counters()
    issuer = Issuer(rest.gateway)
    issuer.live = {"static-token", "table-token"}

    def handle(request):
        response = issuer.handle(request)
        if request.path.endswith("/tables/t"):
            return answer(response.json() | {"config": {"token": "table-token"}})
        return response

    rest.gateway.handle = handle
    rest.through_gateway({"token": "static-token"}).run(f"UPDATE {rest.t} SET n = n + 1")
    assert rest.rows() == ONCE
    assert [it.headers["authorization"] for it in rest.gateway.commits()] == ["Bearer table-token"]


@pytest.mark.parametrize(
    "keys",
    [{"token": "wrong-secret"}, CLIENT | {"credential": "me:wrong-secret"}],
    ids=["token", "client"],
)
def test_a_refused_secret_is_not_repeated_even_if_the_server_repeats_it(rest, keys):
    Issuer(rest.gateway)
    with pytest.raises(RowmarkError, match=r"401 Unauthorized.*\*\*\*") as error:
        rest.through_gateway(keys).run("SHOW NAMESPACES")
    assert "wrong-secret" not in str(error.value)


def test_requests_are_signed_with_aws_keys_that_expire_just_before_the_commit(rest, tmp_path):
    generation = tmp_path / "generation"
    generation.write_text("1")
    (tmp_path / "keys.py").write_text(
        f"import json; n = open({str(generation)!r}).read()\n"
        "print(json.dumps(dict(Version=1, AccessKeyId='id' + n, SecretAccessKey='secret' + n,"
        " SessionToken='session' + n)))"
    )
    (tmp_path / "aws").write_text(
        f"[default]\ncredential_process = {sys.executable} {tmp_path}/keys.py\n"
    )
    prefix = "arn%3Aaws%3As3tables%3Aeu-west-1%3A1%3Abucket%2Fb"

    def handle(request):
        if request.is_commit:
            generation.write_text("2")
        n = generation.read_text()
        if request.access_key != f"id{n}":
            return answer({"message": "The security token included in the request is expired"}, 403)
        assert "/eu-west-1/s3tables/aws4_request" in request.headers["authorization"]
        assert request.headers["authorization"] == signed(request, f"id{n}", f"secret{n}")
        assert request.headers["x-amz-security-token"] == f"session{n}"
        if request.path == "/v1/config":
            return answer({"defaults": {"prefix": prefix}, "overrides": {}})
        request.target = request.target.replace(f"/{prefix}", "")
        return rest.gateway.forward(request)

    rest.gateway.handle = handle
    rowmark = rest.through_gateway(
        {
            "warehouse": "arn:aws:s3tables:eu-west-1:1:bucket/b c",
            "rest.sigv4-enabled": True,
            "rest.signing-name": "s3tables",
            "rest.signing-region": "eu-west-1",
        }
    )
    # The catalog's keys come from the profile, and those for the files stay with their folder.
    rowmark.config += f'\n[storage."{rest.s3.url}"]\n' + "".join(
        f'"{key}" = "{value}"\n' for key, value in rowmark.options.items()
    )
    rowmark.options = {"s3.endpoint": rest.s3.properties["s3.endpoint"]}
    rowmark.variables = {"AWS_CONFIG_FILE": str(tmp_path / "aws"), "AWS_PROFILE": "default"}
    rowmark.run(
        f"CREATE TABLE {rest.namespace}.`a b` (id INT) LOCATION '{rest.s3.url}/t'",
        f"INSERT INTO {rest.namespace}.`a b` VALUES (1)",
    )
    assert rest.rows("a b") == [(1,)]
    assert [request.access_key for request in rest.gateway.commits()] == ["id1", "id2"]


class Vendor:
    """Adds keys to the catalog's answers. The store takes only those, and not for long."""

    def __init__(self, rest, store, style):
        self.rest, self.store, self.style = rest, store, style
        self.issued, self.live, self.refused, self.expires = 0, {}, 0, True
        rest.gateway.handle, store.handle = self.vend, self.admit

    def vend(self, request):
        if request.path.endswith("/credentials"):
            request.target = request.path.removesuffix("/credentials")
            is_table = self.rest.gateway.forward(request).status == 200
            return answer(self.access()) if is_table else refusal(404)
        response = self.rest.gateway.forward(request)
        content = response.json()
        if "endpoints" in content and self.style == "endpoint":
            content["endpoints"].append(
                "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials"
            )
        if request.headers.get("x-iceberg-access-delegation") and "metadata" in content:
            content |= self.access()
        return answer(content, response.status)

    def access(self):
        self.issued += 1
        key, secret = f"vended{self.issued}", f"vended-secret-{self.issued}"
        self.live[key] = secret
        keys = {"s3.access-key-id": key, "s3.secret-access-key": secret, "s3.session-token": key}
        config = {"s3.endpoint": self.store.url, "client.region": "us-east-1"}
        if self.style == "config":
            return {"config": config | keys}
        useless = keys | {"s3.access-key-id": "useless"}
        credentials = [("s3", useless), (self.rest.s3.url, config | keys), ("s3://other", useless)]
        return {
            "config": config | useless,
            "storage-credentials": [{"prefix": at, "config": it} for at, it in credentials],
        }

    def admit(self, request):
        if request.method == "PUT" and "/metadata/" in request.path and self.expires:
            self.live, self.expires = {}, False
        key, secret = request.access_key, self.live.get(request.access_key)
        if secret is None:
            self.refused += 1
            return Response(400, b"<Error><Code>ExpiredToken</Code></Error>")
        assert request.headers["authorization"] == signed(request, key, secret)
        request = replace(request, headers=dict(request.headers))
        assert request.headers.pop("x-amz-security-token") == key
        request.headers["authorization"] = request.headers["authorization"].replace(
            ";x-amz-security-token", ""
        )
        real = self.rest.s3.properties
        request.headers["authorization"] = signed(
            request, real["s3.access-key-id"], real["s3.secret-access-key"]
        )
        return self.store.forward(request)


@pytest.mark.parametrize("style", ["config", "storage-credentials", "endpoint"])
def test_vended_keys_that_expire_in_mid_statement_are_replaced(rest, style):
    with Gateway(rest.s3.properties["s3.endpoint"]) as store:
        vendor = Vendor(rest, store, style)
        rest.rowmark.options |= {"s3.access-key-id": "nobody", "s3.secret-access-key": "nothing"}
        for statement in (
            f"CREATE TABLE {rest.t} LOCATION '{rest.s3.url}/t' AS SELECT id, 0 AS n FROM range(3)",
            f"UPDATE {rest.t} SET n = n + 1",
        ):
            vendor.expires, vendor.refused = True, 0
            rest.rowmark.run(statement)
            assert vendor.refused > 0
        shown = rest.rowmark.run(
            f"EXPLAIN ANALYZE SELECT * FROM {rest.t}",
            f"DESCRIBE EXTENDED {rest.t}",
            f"SHOW CREATE TABLE {rest.t}",
            "SET",
        )
    assert rest.rows() == ONCE
    assert "vended" not in json.dumps(shown)
    assert [it for it in store.requests if not it.access_key.startswith("vended")] == []
