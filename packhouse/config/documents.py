"""The `documents`, `mask` and `summaries` keys."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from packhouse.config.access import Rule
from packhouse.config.field_types import (
    Encoding,
    Key,
    Section,
    Texts,
    Token,
    config_error,
    matching_pattern,
    shorthand_schema,
)
from packhouse.config.sources import Provenance

Kind = Literal["phone", "email", "national_id"]
_API = matching_pattern(
    r"https?://[^/@?#\s]+(/[^?#\s]*)?|", "write https://HOST/v1, with no password or query. Use `api_key`"
)


class Collection(Provenance):
    """A set of documents, from files or from the rows of a source."""

    path: str | None = None
    """A folder, a file or a glob. A document's id is its path below the folder, or below the glob's fixed part."""
    exclude: Texts = ()
    """Globs of files to skip."""
    dated: bool = False
    """With `path`: read a date from each file name, so that `terms_2025-01-31.md` is a version of `terms`."""
    encoding: Encoding = "utf-8"
    """With `path`: the encoding of the Markdown, text and HTML files."""
    archive: bool = False
    """Leave the documents out of searches, unless a request or an intent asks for the archive."""
    source: str | None = None
    """A source with one document in each row."""
    key: Key | None = None
    """With `source`: the column that holds the document's id."""
    title: str | None = None
    """With `source`: the column that holds the title."""
    text: str | None = None
    """With `source`: the column that holds the text."""
    about: str | None = None
    """With `source`: the entity type that has the same key. Each document is then linked to its entity, both ways."""
    access: Rule | None = None
    """Who may see the documents. `{column}` is filled from the row, or from a file's front matter."""
    max_loss: float = Field(0.5, ge=0, le=1)
    """The share of its documents that the collection may lose between two builds without `--allow-loss`."""

    @model_validator(mode="after")
    def _have_one_origin(self) -> Self:
        if (self.path is None) == (self.source is None):
            raise config_error("give exactly one of `path` and `source`")
        if self.source and not (self.key and self.text):
            raise config_error("a collection with a `source` needs `key` and `text`")
        other = "path" if self.source else "source"
        for name in ("exclude", "dated") if self.source else ("key", "title", "text", "about"):
            if getattr(self, name):
                raise config_error(f"this applies only to a collection with a `{other}`", name)
        return self

    @property
    def columns(self) -> list[str]:
        """The columns of `source` that the collection reads."""
        return [column for column in (*(self.key or ()), self.title, self.text) if column]


class Mask(Section):
    """What to hide in free text, written as a list: `[phone, email, national_id, {pattern: 'EMP-[0-9]+'}]`."""

    model_config = shorthand_schema("array", "string")

    kinds: tuple[Kind, ...] = ()
    """The built-in kinds of value."""
    patterns: Texts = ()
    """Regular expressions of your own."""

    @model_validator(mode="before")
    @classmethod
    def _read_list(cls, given: Any) -> Any:
        if isinstance(given, dict | Mask):
            return given
        items = given if isinstance(given, list | tuple) else [] if given is None else [given]
        patterns = [item for item in items if isinstance(item, dict) and list(item) == ["pattern"]]
        kinds = [item for item in items if item not in patterns]
        return {"kinds": kinds, "patterns": [item["pattern"] for item in patterns]}

    @model_validator(mode="after")
    def _compile(self) -> Self:
        for pattern in self.patterns:
            try:
                if re.compile(pattern).fullmatch(""):
                    raise config_error(f"{pattern!r} matches empty text. Use + in place of *")
            except re.error as error:
                raise config_error(f"{pattern!r} is no regular expression: {error}") from None
        return self


class ChatEndpoint(Section):
    """An OpenAI-compatible endpoint."""

    url: Annotated[str, _API] | None = None
    """The base address of an OpenAI-compatible API, such as http://127.0.0.1:8080/v1."""
    model: str | None = None
    """With `url`: the model's name."""
    api_key: Token | None = Field(None, exclude=True, repr=False)
    """With `url`: the bearer token, best written as `${VARIABLE}`."""
    timeout: float = Field(60, gt=0)
    """Seconds to wait for one reply."""

    @model_validator(mode="after")
    def _name_the_endpoint(self) -> Self:
        if bool(self.url) != bool(self.model):
            raise config_error("give both `url` and `model`, or neither")
        return self


class Summaries(ChatEndpoint):
    """A language model that is sent passages to sum up. Without `url`, a summary is sentences taken from the text."""

    concurrency: int = Field(4, ge=1, le=64)
    """How many summaries are requested at once."""
