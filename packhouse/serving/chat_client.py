"""Asks an OpenAI-compatible endpoint, such as the one that `summaries` names."""

import re
import time
from collections.abc import Mapping
from typing import Any

import httpx
import msgspec

from packhouse.config.documents import ChatEndpoint

_REASONING_TOKENS = 16_000
"""`max_completion_tokens` also counts a model's hidden reasoning, which would otherwise leave no room for the reply."""
_OPTIONAL = ("max_tokens", "temperature", "response_format")


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class ChatFailed(Exception):
    """Its message is ours alone: a server's reply or a library's error may quote the key."""


class ChatClient:
    """Threads may share one."""

    def __init__(self, settings: ChatEndpoint, attempts: int = 3) -> None:
        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        self.url, self.model = f"{(settings.url or '').rstrip('/')}/chat/completions", settings.model or ""
        self._client = httpx.Client(timeout=settings.timeout, headers={"Authorization": f"Bearer {key}"} if key else {})
        self._attempts = attempts
        self._refused: set[str] = set()

    def close(self) -> None:
        self._client.close()

    def ask(self, instructions: str, text: str, max_tokens: int, schema: dict[str, Any] | None = None) -> str:
        """Return the reply, or '' for one that was refused or cut off. `schema` is the JSON Schema to reply in."""
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        request: dict[str, object] = {"model": self.model, "messages": messages}
        if schema:
            request["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        try:
            response = self._complete(request, max_tokens)
            if not response.is_success:
                raise ChatFailed(f"HTTP {response.status_code}")
            choice = msgspec.json.decode(response.content, type=_Completion).choices[0]
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ChatFailed(type(error).__name__) from None
        except (msgspec.DecodeError, UnicodeError, IndexError):
            raise ChatFailed("its reply is no chat completion") from None
        if choice.finish_reason in ("length", "content_filter"):
            return ""
        return (choice.message.content or "").rpartition("</think>")[2].strip()

    def _complete(self, request: dict[str, object], max_tokens: int) -> httpx.Response:
        """OpenAI's reasoning models refuse `max_tokens` and `temperature`, and some local servers know no other limit.

        A model's name does not tell which kind it is, so a parameter is sent until the endpoint refuses it by name.
        """
        while True:
            body = {name: value for name, value in (request | {"temperature": 0}).items() if name not in self._refused}
            if "max_tokens" in self._refused:
                body["max_completion_tokens"] = max_tokens + _REASONING_TOKENS
            else:
                body["max_tokens"] = max_tokens
            response = self._post(body)
            if not (refused := _unsupported(response) & body.keys()):
                return response
            self._refused.update(refused)

    def _post(self, body: dict[str, object]) -> httpx.Response:
        for attempt in range(1, self._attempts + 1):
            response = self._client.post(self.url, json=body)
            if response.status_code not in (429, 502, 503, 504) or attempt == self._attempts:
                break
            wait = response.headers.get("retry-after", "")
            time.sleep(min(int(wait), 30) if wait.isdecimal() else attempt)
        return response


def object_schema(properties: Mapping[str, object]) -> dict[str, Any]:
    """Write the JSON Schema of an object that has exactly these properties."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def json_in(reply: str) -> str:
    """Cut the JSON object out of a reply. An endpoint that ignores the schema may put a code fence around it."""
    return reply[reply.find("{") : reply.rfind("}") + 1]


def _unsupported(response: httpx.Response) -> set[str]:
    """From the message, since gateways pass that on and drop the error's `param`."""
    if response.status_code != 400 or not re.search(r"(?i)unsupported|not support|unavailable", response.text):
        return set()
    return {name for name in _OPTIONAL if re.search(rf"\b{name}\b", response.text)}
