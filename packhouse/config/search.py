"""The `embedding` and `search` keys."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from packhouse.config.field_types import Section, shorthand_schema

DEFAULT_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"


class Embedding(Section):
    """The model that turns passages and queries into vectors."""

    model_config = shorthand_schema("string", pattern="^none$")

    model: str | None = Field(DEFAULT_MODEL, min_length=1)
    """A sentence-transformers model: its name on Hugging Face, or a folder. `none` searches by keywords alone."""
    dimensions: int | None = Field(None, ge=8)
    """Truncate each vector to this many dimensions, for a smaller index."""
    query_prompt: str | None = None
    """Put before each query, such as `query: `. By default, the model's own."""
    document_prompt: str | None = None
    """Put before each passage, such as `passage: `. By default, the model's own."""

    @model_validator(mode="before")
    @classmethod
    def _read_none(cls, given: Any) -> Any:
        return {"model": None} if given in (False, "none", "None", {"model": "none"}) else given


class Search(Section):
    """How passages are ranked."""

    fusion: Literal["blend", "rrf"] = "blend"
    """How keywords and vectors are combined: by their scaled scores, or by their ranks."""
    min_evidence: float = Field(0.58, ge=0, le=2)
    """A question is `insufficient` when no passage has this much evidence. Raise it to refuse more."""
    reranker: str | None = Field(None, min_length=1)
    """A cross-encoder, by name or folder, that reorders the best 20 hits. It makes a question far slower."""
    synonyms: tuple[Annotated[tuple[str, ...], Field(min_length=2)], ...] = ()
    """Groups of words or phrases that mean the same, such as `[refund, money back, 退款]`."""
