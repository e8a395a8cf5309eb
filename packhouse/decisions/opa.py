"""Calls an Open Policy Agent server. A time-out or an unclear answer counts as a denial."""

import logging
import os
import ssl
import time
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

import httpx
import msgspec

from packhouse.core.decimal_json import encode
from packhouse.release.rulebook import OpaServer

log = logging.getLogger(__name__)
Grant = Literal["allow", "deny", "needs_approval"]


class _Result(msgspec.Struct):
    """The value of an OPA rule that returns an object."""

    outcome: Grant
    reason: str = ""


class _Reply(msgspec.Struct):
    """The body of OPA's response."""

    result: bool | Grant | _Result | None = None
    """OPA answers 200 with no result for a rule that is undefined."""


@cache
def _client() -> httpx.Client:
    """Return an HTTP client that ignores proxy variables, so that claims go only to the configured address."""
    return httpx.Client(trust_env=False, verify=ssl.create_default_context())


def ask(server: OpaServer, question: Mapping[str, Any]) -> tuple[str, str]:
    """Send a request to OPA, and return the outcome and its reason."""
    try:
        result = msgspec.json.decode(_post(server, encode({"input": question})), type=_Reply).result
    except (httpx.HTTPError, httpx.InvalidURL, msgspec.DecodeError) as error:
        status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else ""
        log.error("OPA at %s gave no usable answer: %s %s", server.url, type(error).__name__, status)
        return "deny", "The policy server gave no usable answer"
    if result is None:
        return "deny", "None of the rules holds"
    if isinstance(result, bool):
        result = "allow" if result else "deny"
    answer = result if isinstance(result, _Result) else _Result(result)
    return answer.outcome, answer.reason or "Decided by the policy server"


def _post(server: OpaServer, body: bytes) -> bytes:
    headers = {"Content-Type": "application/json"}
    if server.token_env and (token := os.environ.get(server.token_env)):
        headers["Authorization"] = f"Bearer {token}"
    # Without this, a built-in that fails leaves its rule undefined, and a default or a later rule may then allow.
    url = httpx.URL(server.url).copy_set_param("strict-builtin-errors", "true")
    deadline, content = time.monotonic() + server.seconds, b""
    with _client().stream("POST", url, content=body, headers=headers, timeout=server.seconds) as response:
        for chunk in response.raise_for_status().iter_bytes():
            if time.monotonic() > deadline:  # the client's own limit is for each read
                raise httpx.ReadTimeout("past the deadline")
            content += chunk
    return content
