"""The keys about Elasticsearch and Neo4j."""

from datetime import timedelta
from typing import Annotated, Self

from pydantic import BaseModel, Field, SecretStr, model_validator

from packhouse.config.field_types import Duration, Name, Section, config_error, matching_pattern

_HOST = r"([\w.-]+|\[[0-9a-fA-F:]+\])"
_CLUSTER = matching_pattern(
    rf"https?://{_HOST}:\d{{1,5}}(/[\w./-]*)?",
    "write https://HOST:PORT, and give credentials as `api_key`, or as `user` and `password`",
)
# The HTTP library would quote any other header in its error.
_API_KEY = matching_pattern(r"(?a)\s*[\w+/=-]*\s*", "give the key's `encoded` form, which is base64")
_BOLT = matching_pattern(
    rf"(neo4j|bolt)(\+s|\+ssc)?://{_HOST}(:\d{{1,5}})?/?",
    "write neo4j://HOST:PORT or bolt://HOST:PORT, and give credentials as `user` and `password`",
)


class Elasticsearch(Section):
    """An Elasticsearch cluster to search in place of the built-in index."""

    url: Annotated[str, _CLUSTER]
    """The cluster with its port, such as `https://search.example.com:9200`."""
    api_key: Annotated[SecretStr, _API_KEY] | None = None
    """The `encoded` form of an API key."""
    user: str | None = None
    """With `password`, in place of an API key."""
    password: SecretStr | None = None
    """The password of `user`."""
    ca_certs: str | None = None
    """A PEM file, relative to the workspace, with the authority that signed the cluster's certificate."""
    prefix: str = Field("packhouse", pattern=r"^[a-z0-9][a-z0-9_]{0,39}$")
    """The prefix of the index names."""
    timeout: Duration = timedelta(seconds=2)
    """How long a question waits for the cluster before it is answered `degraded`."""

    @model_validator(mode="after")
    def _have_one_credential(self) -> Self:
        if bool(self.user) != bool(self.password) or (self.api_key and self.user):
            raise config_error("give either `api_key`, or both `user` and `password`")
        if self.ca_certs and not self.url.startswith("https:"):
            raise config_error("this applies only to an https:// address", "ca_certs")
        return self


class Neo4jServer(Section):
    """How to connect to a Neo4j server."""

    url: Annotated[str, _BOLT]
    """Such as `neo4j://graph.example.com:7687`. The schemes `neo4j+s` and `bolt+s` use TLS."""
    user: str = "neo4j"
    """The user to log in as."""
    password: SecretStr | None = None
    """The password of `user`. Leave it out where the server asks for none."""
    database: str | None = None
    """By default, the user's home database."""


class Neo4j(Neo4jServer):
    """A Neo4j database that holds a copy of the graph."""

    label: Name = "Packhouse"
    """The label that marks this workspace's nodes. Workspaces that share a database each need their own."""
    restricted: bool = False
    """Whether to copy restricted fields too, and what is derived from them. Every Cypher user can then read them."""


class SearchService(BaseModel, use_attribute_docstrings=True):
    """The key `elasticsearch`, loaded on its own so that a reader does not need Neo4j's password."""

    elasticsearch: Elasticsearch | None = None
    """Finds passages through an Elasticsearch cluster."""


class Services(SearchService):
    """The keys of both services, loaded on their own so that a rollback needs none of the sources' variables."""

    neo4j: Neo4j | None = Field(None, exclude=True)  # it bears on no release
    """Keeps a copy of the context graph in Neo4j, for Cypher users."""
