"""Tokens from an OpenID Connect issuer, whose keys a local server publishes."""

import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from starlette.testclient import TestClient

from packhouse.errors import ConfigError
from packhouse.mcp.transports import create_http_app
from packhouse.serving import bearer_tokens, token_issuers
from tests.mocking import mock_server
from tests.support import event

KEYS = {
    "rsa": ("RS256", rsa.generate_private_key(65537, 2048)),
    "ec": ("ES256", ec.generate_private_key(ec.SECP256R1())),
}


@pytest.fixture
def issuer(store, monkeypatch):
    monkeypatch.setattr(bearer_tokens, "REFETCH_SECONDS", 200)  # so that no pause ends by itself on a slow machine
    store.published, store.fetches, store.failing = dict(KEYS), 0, False

    def publish(*_):
        store.fetches += 1
        keys = [
            jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True) | {"kid": name}
            for name, (algorithm, key) in store.published.items()
        ]
        return 500 if store.failing else 200, json.dumps({"keys": keys})

    with mock_server(publish) as host:
        store.configure(f'auth: {{jwks_url: "http://{host}/keys", issuer: local, audience: packs}}\n')
        yield store


def bearer(signer="rsa", kid=None, **claims):
    """A claim that is given as None is left out."""
    algorithm, key = KEYS[signer]
    claims = {"iss": "local", "aud": "packs", "exp": time.time() + 60, "roles": ["support"]} | claims
    stated = {name: value for name, value in claims.items() if value is not None}
    return {"Authorization": f"Bearer {jwt.encode(stated, key, algorithm, {'kid': kid or signer})}"}


def status(site, *arguments, **claims):
    return site.client.get("/v1/packs/Order/1", headers=bearer(*arguments, **claims)).status_code


def test_only_the_issuers_tokens_for_this_audience_are_accepted(issuer):
    assert [status(issuer), status(issuer, "ec")] == [200, 200]
    assert status(issuer, iss="elsewhere") == 401
    assert status(issuer, aud="billing") == 401
    assert status(issuer, exp=time.time() - 5) == 401
    assert status(issuer, kid="unknown") == 401
    assert status(issuer, "ec", kid="rsa") == 401


def test_with_an_issuer_the_workspaces_own_key_is_not_accepted(issuer):
    assert issuer.get("Order:1", roles="support").status_code == 401
    assert issuer.cli("token").exit_code == 2


@pytest.fixture
def wait(monkeypatch):
    """Moves both clocks on."""

    def move(seconds):
        for name in ("time", "monotonic"):
            monkeypatch.setattr(time, name, lambda clock=getattr(time, name): clock() + seconds)  # noqa: B008

    return move


def test_a_new_key_is_picked_up_and_a_withdrawn_one_stops_working(issuer, wait):
    del issuer.published["ec"]
    lasting = {"exp": int(time.time()) + 86_400}
    assert [status(issuer, **lasting), status(issuer, "ec")] == [200, 401]
    issuer.published = {"ec": KEYS["ec"]}
    wait(bearer_tokens.KEY_CACHE_SECONDS + 1)
    assert [status(issuer, **lasting), status(issuer, "ec")] == [401, 200]
    issuer.published = dict(KEYS)
    wait(bearer_tokens.REFETCH_SECONDS + 1)
    assert status(issuer) == 200


@pytest.mark.parametrize("failing", [False, True])
def test_unknown_key_ids_cause_one_fetch_at_a_time_and_known_keys_keep_working(issuer, wait, failing):
    assert status(issuer) == 200
    issuer.failing = failing
    wait(bearer_tokens.REFETCH_SECONDS + 1)
    assert {status(issuer, "ec", kid=f"unknown-{n}") for n in range(50)} == {503 if failing else 401}
    assert (status(issuer, "ec"), issuer.fetches) == (200, 2)


def test_an_issuer_that_is_down_is_asked_again_only_after_a_pause(issuer, wait):
    issuer.failing = True
    assert ({status(issuer, "ec") for _ in range(20)}, issuer.fetches) == ({503}, 1)
    issuer.failing = False
    wait(bearer_tokens.REFETCH_SECONDS + 1)
    assert status(issuer) == 200


@pytest.mark.parametrize(("algorithm", "key"), [("none", None), ("HS256", "k" * 32)])
def test_only_public_key_algorithms_are_accepted_and_no_token_is_logged(issuer, caplog, algorithm, key):
    claims = {"iss": "local", "aud": "packs", "exp": time.time() + 60, "roles": "support"}
    token = jwt.encode(claims, key, algorithm, {"kid": "rsa"})
    caplog.set_level("DEBUG")
    response = issuer.client.get("/v1/packs/Order/1", headers={"Authorization": f"Bearer {token}"})
    assert response.status_code == 401 and token.split(".")[1] not in response.text + caplog.text


def test_a_scope_counts_wherever_its_issuer_puts_it(issuer):
    def sent(**claims):
        events = [event("e", "Order:5", "2024-03-01", set={"status": "paid"})]
        return issuer.client.post("/v1/events", json={"events": events}, headers=bearer(**claims)).status_code

    assert sent(scp="User.Read events:write") == 200  # Entra ID, for a user
    assert sent(roles=["support", "events:write"]) == 200  # Entra ID, for an application
    assert sent(scp=["openid", "events:write"]) == 200  # Okta
    assert sent(scope="openid packhouse/events:write") == 200  # Cognito
    assert {sent(), sent(scp="events:writer"), sent(scope="billing/events:write"), sent(scp={"a": 1})} == {403}
    assert "scope" not in token_issuers.with_scopes({"roles": ["admin"]})


def test_the_issuers_clock_may_run_a_little_ahead(issuer):
    assert [status(issuer, nbf=time.time() + 30), status(issuer, nbf=time.time() + 3600)] == [200, 401]
    assert {status(issuer, nbf=odd) for odd in ("soon", "nan", [], 10**400)} == {401}


def test_an_access_token_of_cognito_is_for_its_client(issuer):
    cognito = {"aud": None, "token_use": "access", "client_id": "packs"}
    assert [status(issuer, **cognito), status(issuer, aud=["billing", "packs"])] == [200, 200]
    for other in ({"client_id": "billing"}, {"client_id": None}, {"token_use": None}, {"aud": "billing"}):
        assert status(issuer, **cognito | other) == 401


def test_groups_that_did_not_fit_in_the_token_are_named_where_a_rule_reads_them(issuer):
    overflows = [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}]
    assert [status(issuer, **claims) for claims in overflows] == [200, 200]
    issuer.edit("packhouse.yml", "roles:privacy", "groups:privacy")
    issuer.build()
    for claims in overflows:
        response = issuer.client.get("/v1/packs/Order/1", headers=bearer(**claims))
        assert response.status_code == 403 and "in too many" in response.text
    assert status(issuer) == 200


LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
METADATA = "/.well-known/oauth-protected-resource"


def mcp_host(site, *options):
    """An MCP host that reaches the server through a proxy, under a public name."""
    headers = {"X-Forwarded-Proto": "https", "Accept": "application/json, text/event-stream"}
    return TestClient(create_http_app(site.root, *options), "http://agents.example", headers=headers)


@pytest.mark.parametrize(
    ("public_url", "origin", "path"),
    [(None, "https://agents.example", "/mcp"), ("https://gw.example/crm/mcp", "https://gw.example", "/crm/mcp")],
)
def test_an_mcp_host_behind_a_proxy_finds_the_issuer_and_is_let_in(issuer, public_url, origin, path):
    with mcp_host(issuer, public_url, ["api://packs/use"]) as host:
        refusal = host.post("/mcp", json=LIST_TOOLS)
        challenge = f'Bearer realm="packhouse", resource_metadata="{origin}{METADATA}{path}", scope="api://packs/use"'
        assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, challenge)
        found = host.get(METADATA + path).json()
        assert (found["resource"], found["authorization_servers"]) == (origin + path, ["local"])
        assert host.post("/mcp", json=LIST_TOOLS, headers=bearer()).json()["result"]["tools"]
        expired = host.post("/mcp", json=LIST_TOOLS, headers=bearer(exp=1))
        assert 'error="invalid_token"' in expired.headers["WWW-Authenticate"] and "has expired" in expired.text
        assert host.post("/mcp", json=LIST_TOOLS, headers=bearer() | {"Origin": "https://x.example"}).status_code == 403
        garbled = host.post("/mcp", headers={"X-Forwarded-Host": 'a", zebra="'})
        assert "zebra" not in garbled.headers["WWW-Authenticate"]


def test_over_mcp_an_outage_of_the_key_server_is_503_and_missing_groups_are_403(issuer):
    issuer.edit("packhouse.yml", "roles:privacy", "groups:privacy")
    issuer.build()
    with mcp_host(issuer) as host:
        answer = host.post("/mcp", json=LIST_TOOLS, headers=bearer(hasgroups=True))
        assert (answer.status_code, "in too many" in answer.text) == (403, True)
    issuer.failing = True
    with mcp_host(issuer) as host:
        answer = host.post("/mcp", json=LIST_TOOLS, headers=bearer())
        assert (answer.status_code, "keys cannot be fetched" in answer.text) == (503, True)
        assert "WWW-Authenticate" not in answer.headers


def test_a_key_file_that_was_cut_short_is_refused(store):
    store.state.key.write_text("")
    with pytest.raises(ConfigError, match="cut short"):
        store.headers()
