"""The parameters that the chat client sends, against endpoints that answer as OpenAI's models do."""

import json
from contextlib import closing, contextmanager

import pytest

from packhouse.config.documents import Summaries
from packhouse.serving.chat_client import ChatClient, ChatFailed
from tests.mocking import mock_server

REFUSALS = {
    "max_tokens": "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'.",
    "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
}


@contextmanager
def chat_with(refusal):
    """Gives the client, and the parameters of each request. `refusal` gives the error for a request, if any."""
    sent = []

    def answer(_, body):
        sent.append({name: value for name, value in json.loads(body).items() if name not in ("model", "messages")})
        if message := refusal(sent[-1]):
            return 400, json.dumps({"error": {"message": message}})
        return 200, json.dumps({"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]})

    with mock_server(answer) as host, closing(ChatClient(Summaries(url=f"http://{host}/v1", model="m"))) as chat:
        yield chat, sent


@pytest.mark.parametrize(
    ("refused", "accepted"),
    [
        ([], {"temperature": 0, "max_tokens": 512}),
        (["temperature"], {"max_tokens": 512}),
        (["max_tokens", "temperature"], {"max_completion_tokens": 16_512}),
    ],
)
def test_a_parameter_is_dropped_once_the_model_has_refused_it(refused, accepted):
    with chat_with(lambda asked: next((REFUSALS[name] for name in refused if name in asked), None)) as (chat, sent):
        assert [chat.ask("Greet.", "Hi", 512) for _ in range(2)] == ["Hello", "Hello"]
    assert sent[len(refused) :] == [accepted, accepted]


@pytest.mark.parametrize(("message", "requests"), [("max_tokens is too large", 1), (REFUSALS["temperature"], 2)])
def test_any_other_refusal_fails(message, requests):
    with chat_with(lambda _: message) as (chat, sent), pytest.raises(ChatFailed, match="HTTP 400"):
        chat.ask("Greet.", "Hi", 512)
    assert len(sent) == requests
