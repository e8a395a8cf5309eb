"""The Python client, sync and async, over the real app."""

import asyncio
import inspect

import httpx
import msgspec
import pytest

from packhouse.client import AsyncClient, Client, records
from packhouse.errors import RequestError
from packhouse.serving import api
from tests.serving.callers import refused, token
from tests.support import imported

METHODS = [name for name in dir(Client) if not name.startswith("_") and name != "close"]


class Awaited:
    """Runs each call of an `AsyncClient` to its end, so that one test fits both clients."""

    def __init__(self, url, token=None, *, transport, **options):
        def respond(request):
            response = transport.handle_request(request)
            return httpx.Response(response.status_code, headers=response.headers, content=response.read())

        self.client = AsyncClient(url, token, transport=httpx.MockTransport(respond), **options)

    def __getattr__(self, name):
        return lambda *args, **kwargs: asyncio.run(getattr(self.client, name)(*args, **kwargs))


@pytest.fixture(params=[Client, Awaited], ids=["sync", "async"])
def make_client(request):
    return request.param


@pytest.fixture
def connect(make_client, built_store):
    transport = httpx.WSGITransport(built_store.client.application)
    return lambda token=None: make_client("http://reader", token, transport=transport)


def test_a_calls_own_token_replaces_the_clients_for_that_call_alone(connect, built_store):
    support, stranger = token(built_store), token(built_store, sub="bob", roles="nobody")
    client = connect(support)
    with refused(404):
        client.pack("Order:1", token=stranger)
    assert client.pack("Order:1").anchors == connect().pack("Order:1", token=support).anchors == ["Order:1"]
    with refused(401, "Send a token"):
        client.pack("Order:1", token="")
    with refused(401, "Send a token"):
        connect().pack("Order:1")


def test_text_keeps_the_status(connect, built_store):
    client = connect(token(built_store))
    assert client.ask_text("xylophone quasar").status == client.ask("xylophone quasar").status == "insufficient"
    assert client.pack_text("Order:1").status == client.query_text({"type": "Order"}).status == "ok"


def test_the_options_of_a_call_reach_the_reader(connect, built_store):
    client = connect(token(built_store))
    pack = client.ask("refund", anchors=["Order:1"], budget=300, as_of="2024-03-01")
    assert (pack.anchors, pack.as_of) == (["Order:1"], "2024-03-01T00:00:00Z") and pack.tokens <= 300
    with refused(400, "no intent tag 'nonsense'"):
        client.search("refund", tags=["nonsense"])
    with refused(422, "the budget is 1"):
        client.pack_text("Order:1", budget=1)


@pytest.mark.parametrize(
    ("headers", "calls"), [({"Retry-After": "0"}, 3), ({"Retry-After": "60"}, 1), ({}, 1)], ids=["soon", "late", "down"]
)
def test_only_a_call_that_a_busy_reader_turned_away_is_repeated(make_client, headers, calls):
    replies = [httpx.Response(503, headers=headers), httpx.Response(503, headers=headers), httpx.Response(404)]
    client = make_client("http://reader", "t", timeout=30, transport=httpx.MockTransport(lambda _: replies.pop(0)))
    with pytest.raises(RequestError):
        client.ask("refund")
    assert len(replies) == 3 - calls


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_named_typed_arguments_and_a_token(name):
    sync, coroutine = getattr(Client, name), getattr(AsyncClient, name)
    _, *parameters = inspect.signature(sync).parameters.values()
    assert all(one.annotation is not one.empty and one.kind != one.VAR_KEYWORD for one in parameters)
    assert "token" in [one.name for one in parameters]
    assert (inspect.iscoroutinefunction(sync), inspect.iscoroutinefunction(coroutine)) == (False, True)


def test_a_pack_has_every_field_that_the_reader_sends():
    sent, read = ({field.name for field in msgspec.structs.fields(one)} for one in (api.QuestionPack, records.Pack))
    assert sent == read


def test_the_client_imports_nothing_heavy():
    assert not {"numpy", "pydantic", "flask", "duckdb", "jwt"} & imported("import packhouse.client")
