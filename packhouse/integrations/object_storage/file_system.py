"""Opens an fsspec file system, and keeps its credentials out of messages."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from packhouse.errors import ConfigError

# botocore would otherwise try a silent store for five minutes. S3 expects a request that got 500 to be repeated.
_S3_TIMEOUTS = {"connect_timeout": 3, "read_timeout": 20}
_S3_ATTEMPTS = 3
_SHORTEST_SECRET = 6
PLAIN_OPTIONS = ("endpoint_url", "region_name", "account_name", "project", "anon", "type", "warehouse", "s3.region")
"""The options that are known to hold no credential. Any other is treated as if it did."""


def open_file_system(url: str, options: dict[str, Any], options_key: str) -> tuple[Any, str]:
    """Return the file system of an address, and the path in it.

    Raises ImportError or ValueError if its driver is missing or unknown.
    """
    from fsspec.core import url_to_fs

    options = _with_s3_limits(options, options_key) if url.startswith("s3") else options
    uncached = {} if url.startswith("http") or "::" in url else {"use_listings_cache": False}
    system, path = url_to_fs(url, skip_instance_cache=True, **uncached, **options)
    system.retries = 1  # s3fs would repeat all of botocore's attempts
    return system, path


def without_secrets(message: str, options: dict[str, Any]) -> str:
    """Replace each of the options' values in a message with `***`."""
    for secret in sorted(_secrets(options), key=len, reverse=True):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            message = message.replace(spelling, "***")
    return message


def _secrets(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, dict):
            yield from _secrets(value)
        elif isinstance(value, str) and "://" in value and "@" in value:
            yield value.partition("://")[2].rpartition("@")[0]  # the user and the password
        elif isinstance(value, str) and name not in PLAIN_OPTIONS and len(value) >= _SHORTEST_SECRET:
            yield value


def _with_s3_limits(options: dict[str, Any], options_key: str) -> dict[str, Any]:
    """Add our time-outs and cap on retries to the user's options. Each limit that the user sets is kept."""
    config = options.get("config_kwargs") or {}
    retries = (config.get("retries") or {}) if isinstance(config, dict) else None
    if not isinstance(retries, dict):
        raise ConfigError(f"{options_key}.config_kwargs: write a mapping, such as {{retries: {{max_attempts: 5}}}}.")
    if "max_attempts" not in retries:  # botocore would let `total_max_attempts` override it
        retries = {"total_max_attempts": _S3_ATTEMPTS} | retries
    return options | {"config_kwargs": _S3_TIMEOUTS | config | {"retries": retries}}
