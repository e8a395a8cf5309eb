"""Reads the current values of PromQL queries: a row for each set of labels, and a column for each query."""

from datetime import UTC, datetime
from typing import Any

import httpx
import msgspec

from packhouse.config.sources import Prometheus
from packhouse.errors import ConfigError, PackhouseError
from packhouse.pipeline.land.python_rows import add_rows
from packhouse.pipeline.land.raw_table import RawTable

_TIME = "sampled_at"


class _Data(msgspec.Struct, rename="camel"):
    """The `data` of a Prometheus response."""

    result_type: str
    result: Any


class _Reply(msgspec.Struct):
    """The body of a Prometheus response."""

    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] = []


def read(raw: RawTable) -> None:
    """Run the source's queries at one instant, and append their series to `raw`."""
    job, settings = raw.job, raw.job.source.prometheus
    assert settings
    raw.begin("Prometheus")
    at = datetime.now(UTC).replace(microsecond=0)  # one instant for every query, so that a row is consistent
    rows: dict[tuple[tuple[str, str], ...], dict[str, float]] = {}
    for column in settings.queries:
        for series in _query(raw, settings, column, at):
            labels = tuple(sorted((name, value) for name, value in series["metric"].items() if name != "__name__"))
            if "value" not in series or column in rows.setdefault(labels, {}):
                raise ConfigError(
                    f"{job.setting('prometheus')}.queries.{column}: this gives a histogram, or several metrics with "
                    "the same labels. Make it one number for each, as with sum by (service) (...)."
                )
            rows[labels][column] = float(series["value"][1])
    names = sorted({name for labels in rows for name, _ in labels})
    headers = [*names, *settings.queries, _TIME]
    if clash := [name for name in headers if headers.count(name) > 1]:
        raise ConfigError(f"{job.setting('prometheus')}.queries: two columns would be called {clash[0]!r}. Rename one.")
    cells = ([*map(dict(labels).get, names), *map(rows[labels].get, settings.queries), at] for labels in sorted(rows))
    add_rows(raw, headers, cells)
    if not rows:  # with no series, no label is known
        raw.declare([use.column for use in job.named])


def _query(raw: RawTable, settings: Prometheus, column: str, at: datetime) -> list[dict[str, Any]]:
    key, seconds = f"{raw.job.setting('prometheus')}.queries.{column}", settings.timeout.total_seconds()
    form = {"query": settings.queries[column], "time": str(at.timestamp()), "timeout": str(seconds)}
    headers = {"Authorization": f"Bearer {settings.token.get_secret_value().strip()}"} if settings.token else {}
    try:
        url = httpx.URL(settings.url.get_secret_value().rstrip("/") + "/api/v1/query")
        auth = (url.username, url.password) if url.userinfo else None  # httpx logs the address that it is given
        response = httpx.post(url.copy_with(userinfo=b""), auth=auth, data=form, headers=headers, timeout=seconds)
        reply = msgspec.json.decode(response.content, type=_Reply)
    except (httpx.HTTPError, httpx.InvalidURL, msgspec.DecodeError) as error:
        # The client's own message may quote the address, and with it a password.
        said = f"HTTP {response.status_code}" if isinstance(error, msgspec.DecodeError) else type(error).__name__
        raise PackhouseError(
            f"{raw.job.at()}: Prometheus gave no answer ({said}). Check {raw.job.setting('prometheus')}.url "
            "and the credentials, and build again."
        ) from None
    if reply.status != "success" or reply.data is None:
        kind = ConfigError if response.status_code in (400, 422) else PackhouseError
        raise kind(f"{key}: Prometheus refused it: {reply.error}")
    if reply.data.result_type != "vector":
        raise ConfigError(
            f"{key}: this gives a {reply.data.result_type}. Write a query with one value for each series."
        )
    for warning in reply.warnings:
        raw.warn(f"{column}: {warning}")
    result: list[dict[str, Any]] = reply.data.result
    return result
