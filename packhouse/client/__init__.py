"""Typed clients for the HTTP reader, sync and async. They need only httpx and msgspec, and can be installed alone."""

from packhouse.client.calls import Calls
from packhouse.client.connections import AsyncConnection, SyncConnection
from packhouse.client.records import CutList, Fragment, Message, Pack, Passage, Prompt, Receipt, Text, Trace, Verdict
from packhouse.core.api_schemas import Affected, Report
from packhouse.core.query_schemas import Condition, Measure, Query, QueryAnswer, Schema

__all__ = [
    "Affected",
    "AsyncClient",
    "Client",
    "Condition",
    "CutList",
    "Fragment",
    "Measure",
    "Message",
    "Pack",
    "Passage",
    "Prompt",
    "Query",
    "QueryAnswer",
    "Receipt",
    "Report",
    "Schema",
    "Text",
    "Trace",
    "Verdict",
]


class Client(Calls, SyncConnection):
    """Calls a reader and waits for each answer. Threads may share one client.

    A call's own `token` takes the place of the client's. A refusal raises `RequestError`, with the HTTP `status` and
    the reader's reason. A call that a busy reader turned away before running it is repeated until `timeout` is up.
    """


class AsyncClient(Calls, AsyncConnection):
    """Has the same methods as `Client`, as coroutines. Tasks may share one client."""
