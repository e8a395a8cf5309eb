import time

import jwt
import pytest

from packhouse.core.state_paths import StatePaths
from packhouse.serving.bearer_tokens import sign_development_token
from tests.store import CONFIG, FILES
from tests.support import SUPPORT, Site, imported, until


def test_a_customer_gets_their_own_orders_and_the_same_404_for_all_else(built_store):
    own = built_store.fragments("Order:1", customer="ann")
    assert {"Order:1", "Item:1|1", "Item:1|2", "Customer:ann"} <= own.keys()
    others = "Order:3", "Item:3|1", "Order:9", "No:1"
    answers = [built_store.get(entity, {"budget": 1}, customer="ann") for entity in others]
    [(status, *_)] = {(answer.status_code, answer.text, str(answer.headers)) for answer in answers}
    assert status == 404


def test_search_keeps_to_what_the_caller_may_read(built_store):
    assert built_store.search("zebra") == []
    [hit] = built_store.search("zebra", clearance="SECRET")
    assert (hit["collection"], hit["document"]) == ("internal", "notes.txt")
    assert built_store.search("收货地址", {"k": 1})[0]["text"] == "第一条 客户可以修改收货地址。"


def test_a_token_that_is_not_this_workspaces_own_is_refused(built_store, tmp_path):
    state, claims = built_store.state, {"roles": "support"}
    own = {"iss": "packhouse", "aud": "packhouse", **claims}
    tokens = {
        "expired": sign_development_token(state, claims, -5),
        "other workspace": sign_development_token(StatePaths.of(tmp_path), claims, 60),
        "other audience": sign_development_token(state, claims | {"aud": "billing"}, 60),
        "unsigned": jwt.encode(own | {"exp": time.time() + 60}, None, "none"),
        "without expiry": jwt.encode(own, state.key.read_text()),
        "garbage": "a.b.é",
        "empty": "",
    }
    for name, token in tokens.items():
        for path in ("/v1/packs/Order/1", "/v1/search?q=refund"):
            response = built_store.client.get(path, headers={"Authorization": f"Bearer {token}"})
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer"), name
    assert state.key.stat().st_mode & 0o077 == 0


def test_a_remembered_token_still_expires(built_store):
    def status():
        return built_store.client.get("/v1/packs/Order/1", headers={"Authorization": f"Bearer {token}"}).status_code

    for seconds in (1, 2, 4, 16, 64):  # the shortest life in which this machine gets an answer
        expiry = int(time.time()) + seconds
        token = sign_development_token(built_store.state, {"roles": "support", "exp": expiry}, 0)
        if remembered := status() == 200:
            break
    until(lambda: time.time() > expiry, 120)
    assert remembered and status() == 401


def test_the_token_command_makes_a_list_of_a_repeated_claim(built_store):
    token = built_store.cli("token", "--claim", "roles=support", "--claim", "roles=privacy").stdout.strip()
    answer = built_store.client.get("/v1/packs/Customer/ann", headers={"Authorization": f"Bearer {token}"})
    assert "555-0101" in answer.text


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/v1/packs/Order/1?budget=0", 400, "budget"),
        ("/v1/packs/Order/1?budget=many", 400, "budget"),
        ("/v1/packs/Order/1?format=xml", 400, "format"),
        ("/v1/packs/Order/1?asof=2024-01-01", 400, "Did you mean 'as_of'?"),
        ("/v1/packs/Order/1?as_of=yesterday", 400, "RFC 3339"),
        ("/v1/packs/Order/1?as_of=0001-01-01T00:00:00%2B08:00", 400, "RFC 3339"),
        ("/v1/search?q=%20", 400, "empty"),
        ("/v1/search?q=" + "a" * 2001, 400, "limit is 2000"),
        ("/v1/search?q=a&k=101", 400, "1 to 100"),
        ("/v1/events", 405, "not allowed"),
        ("/v2", 404, "not found"),
    ],
)
def test_errors_are_problem_documents(built_store, path, status, said):
    response = built_store.client.get(path, headers=built_store.headers(roles="support"))
    assert (response.status_code, response.content_type) == (status, "application/problem+json")
    assert response.json["status"] == status and said in response.json["detail"]


def test_an_offset_need_not_be_escaped(built_store):
    response = built_store.get("Order:1", "as_of=2024-03-01T08:00:00+08:00", roles="support")
    assert response.json["as_of"] == "2024-03-01T00:00:00Z"


def test_the_counts_of_all_callers_requests_need_their_own_scope(built_store):
    built_store.get("Order:1", roles="support")
    callers = built_store.headers(roles="support"), built_store.headers(scope="openid metrics:read")
    plain, operator = (built_store.client.get("/metrics", headers=headers).text for headers in callers)
    assert "\npackhouse_ready 1.0\n" in plain and "/v1/packs" not in plain and "/v1/packs" in operator


def test_a_reader_is_healthy_at_once_and_ready_after_the_first_build(tmp_path):
    site = Site(tmp_path, CONFIG, FILES)
    assert [site.client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    site.build()
    assert site.client.get("/readyz").status_code == 200


def test_the_reader_imports_no_batch_library(built_store):
    script = """
        from packhouse_online import create_app
        client = create_app(sys.argv[1]).test_client()
        for path in ("/v1/packs/Order/1", "/v1/search?q=refund"):
            assert client.get(path, headers={"Authorization": sys.argv[2]}).status_code == 200
    """
    modules = imported(script, built_store.root, built_store.headers(**SUPPORT)["Authorization"])
    assert not {"dbt", "duckdb", "great_expectations", "pandas", "pyarrow", "pyspark", "torch"} & modules
