from contextlib import contextmanager

import httpx
import pytest

from packhouse.client import Client
from packhouse.core import times
from packhouse.errors import RequestError
from packhouse.serving.bearer_tokens import sign_development_token


def token(site, **claims):
    return sign_development_token(site.state, {"sub": "ann", "roles": "support"} | claims, 3600)


def agent(site, **claims):
    """The real client over the real app, with no socket between them."""
    return Client("http://reader", token(site, **claims), transport=httpx.WSGITransport(site.client.application))


@contextmanager
def refused(status, words=None):
    with pytest.raises(RequestError, match=words) as caught:
        yield
    assert caught.value.status == status, caught.value


def days_later(monkeypatch, days):
    later = times.now() + days * 24 * times.HOUR
    monkeypatch.setattr(times, "now", lambda: later)


def mark_erased(site, entity):
    """The first step of `erase`, which readers honour at once. Gives the journal."""
    journal = site.journal()
    journal.append("erasure", [(journal.keyed_hash(entity), "")])
    return journal
