"""The official client, and its failures in words that quote neither credentials nor passages."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packhouse.config.services import Elasticsearch
from packhouse.errors import ConfigError, PackhouseError

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch as Client

RETRY_SECONDS = 0.2


def connect(settings: Elasticsearch, root: Path, **options: Any) -> "Client":
    try:
        from elasticsearch import Elasticsearch as Client
    except ImportError:
        raise ConfigError(
            "`elasticsearch` needs its client. Install Packhouse with its `elasticsearch` extra."
        ) from None
    # It logs every request, and a traceback for every retry.
    logging.getLogger("elastic_transport").setLevel(logging.ERROR)
    if settings.api_key:
        options["api_key"] = settings.api_key.get_secret_value().strip()
    if settings.user and settings.password:
        options["basic_auth"] = settings.user, settings.password.get_secret_value()
    if settings.ca_certs:
        if not (authority := root / settings.ca_certs).is_file():
            raise ConfigError(f"elasticsearch.ca_certs: there is no file {authority}.")
        options["ca_certs"] = str(authority)
    return Client(settings.url, **options)


def describe_error(error: Exception) -> str:
    """An error's `reason` may quote the request, so only its type is given."""
    from elasticsearch import ApiError, ConnectionTimeout, SSLError, TransportError, UnsupportedProductError

    if isinstance(error, UnsupportedProductError):
        return "is not Elasticsearch. Check elasticsearch.url"
    if isinstance(error, ApiError):
        if error.status_code in (401, 403):
            return f"refused the credentials (HTTP {error.status_code}). Check them and their privileges"
        return f"answered HTTP {error.status_code} ({error_type(error.body)})"
    if isinstance(error, ConnectionTimeout | TimeoutError):
        return "did not answer in time"
    if isinstance(error, SSLError):
        return "could not be verified over TLS. Check elasticsearch.url and elasticsearch.ca_certs"
    if isinstance(error, TransportError):
        return "cannot be reached"
    return f"gave no usable answer ({type(error).__name__})"


def error_type(reply: object) -> str:
    error = reply.get("error") if isinstance(reply, dict) else None
    return str(error.get("type")) if isinstance(error, dict) else "no cause given"


@contextmanager
def batch_session(settings: Elasticsearch, root: Path, *, patient: bool) -> Iterator["Client"]:
    """For batch work. A request that writes may take several times as long as a question."""
    seconds = settings.timeout.total_seconds() * (30 if patient else 5)
    retrying = {"retry_on_timeout": True, "retry_backoff_base": RETRY_SECONDS, "retry_backoff_cap": 10}
    with connect(settings, root, request_timeout=seconds, max_retries=5 if patient else 0, **retrying) as client:
        from elasticsearch import ApiError, TransportError

        try:
            yield client
        except (ApiError, TransportError) as error:
            raise PackhouseError(f"Elasticsearch at {settings.url} {describe_error(error)}.") from None
