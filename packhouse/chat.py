"""Asking the OpenAI-compatible endpoint that `summaries` names."""

import time

import httpx
import msgspec

from packhouse.workspace.documents import Summaries

_ATTEMPTS = 3


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class ChatFailed(Exception):
    """Its message is ours alone: a server's reply or a library's error may quote the key."""


class Chat:
    """Threads may share one."""

    def __init__(self, settings: Summaries) -> None:
        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        self.url, self.model = f"{(settings.url or '').rstrip('/')}/chat/completions", settings.model or ""
        self._client = httpx.Client(timeout=settings.timeout, headers={"Authorization": f"Bearer {key}"} if key else {})

    def close(self) -> None:
        self._client.close()

    def ask(self, instructions: str, text: str, max_tokens: int) -> str:
        """The reply, or '' for one that was refused or cut off."""
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        body = {"model": self.model, "messages": messages, "temperature": 0, "max_tokens": max_tokens}
        try:
            for attempt in range(1, _ATTEMPTS + 1):
                response = self._client.post(self.url, json=body)
                if response.status_code not in (429, 502, 503, 504) or attempt == _ATTEMPTS:
                    break
                wait = response.headers.get("retry-after", "")
                time.sleep(min(int(wait), 30) if wait.isdecimal() else attempt)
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
