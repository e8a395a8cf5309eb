"""Builds the paths of calls, and reads their responses."""

from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote

import httpx
import msgspec

from packhouse.client.records import Text
from packhouse.core.decimal_json import decoder
from packhouse.core.query_schemas import QueryAnswer

Shape = TypeVar("Shape")


def read_json(shape: type[Shape]) -> Callable[[httpx.Response], Shape]:
    return lambda response: msgspec.json.decode(response.content, type=shape)


def read_json_list(key: str, shape: type[list[Shape]]) -> Callable[[httpx.Response], list[Shape]]:
    """Read the list under one key of the response."""
    return lambda response: msgspec.convert(msgspec.json.decode(response.content)[key], shape)


def read_rows(response: httpx.Response) -> QueryAnswer:
    answer: QueryAnswer = decoder(QueryAnswer)(response.content)
    return answer


def read_text(response: httpx.Response) -> Text:
    return Text(response.text, response.headers["Packhouse-Trace"], response.headers["Packhouse-Status"])


def read_nothing(_: httpx.Response) -> None:
    return None


def path_of(*parts: object) -> str:
    """Join and escape a path. A dot is escaped too, or a key of `..` would be taken for a step up."""
    return "/v1/" + "/".join(quote(str(part), safe="").replace(".", "%2E") for part in parts)
