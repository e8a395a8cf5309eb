"""Tokens from an OpenID Connect issuer, whose keys a local server publishes."""

import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from packhouse.access import tokens
from tests.mocking import mock_server

KEYS = {
    "rsa": ("RS256", rsa.generate_private_key(65537, 2048)),
    "ec": ("ES256", ec.generate_private_key(ec.SECP256R1())),
}


@pytest.fixture
def issuer(store, monkeypatch):
    monkeypatch.setattr(tokens, "REFETCH_SECONDS", 200)  # so that no pause ends by itself on a slow machine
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


def status(site, signer="rsa", kid=None, **claims):
    algorithm, key = KEYS[signer]
    claims = {"iss": "local", "aud": "packs", "exp": time.time() + 60, "roles": ["support"]} | claims
    token = jwt.encode(claims, key, algorithm, {"kid": kid or signer})
    return site.client.get("/v1/packs/Order/1", headers={"Authorization": f"Bearer {token}"}).status_code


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
    wait(tokens.KEYS_SECONDS + 1)
    assert [status(issuer, **lasting), status(issuer, "ec")] == [401, 200]
    issuer.published = dict(KEYS)
    wait(tokens.REFETCH_SECONDS + 1)
    assert status(issuer) == 200


@pytest.mark.parametrize("failing", [False, True])
def test_unknown_key_ids_cause_one_fetch_at_a_time_and_known_keys_keep_working(issuer, wait, failing):
    assert status(issuer) == 200
    issuer.failing = failing
    wait(tokens.REFETCH_SECONDS + 1)
    assert {status(issuer, "ec", kid=f"unknown-{n}") for n in range(50)} == {503 if failing else 401}
    assert (status(issuer, "ec"), issuer.fetches) == (200, 2)


def test_an_issuer_that_is_down_is_asked_again_only_after_a_pause(issuer, wait):
    issuer.failing = True
    assert ({status(issuer, "ec") for _ in range(20)}, issuer.fetches) == ({503}, 1)
    issuer.failing = False
    wait(tokens.REFETCH_SECONDS + 1)
    assert status(issuer) == 200


@pytest.mark.parametrize(("algorithm", "key"), [("none", None), ("HS256", "k" * 32)])
def test_only_public_key_algorithms_are_accepted_and_no_token_is_logged(issuer, caplog, algorithm, key):
    claims = {"iss": "local", "aud": "packs", "exp": time.time() + 60, "roles": "support"}
    token = jwt.encode(claims, key, algorithm, {"kid": "rsa"})
    caplog.set_level("DEBUG")
    response = issuer.client.get("/v1/packs/Order/1", headers={"Authorization": f"Bearer {token}"})
    assert response.status_code == 401 and token.split(".")[1] not in response.text + caplog.text
