"""The `sources` key."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from packhouse.config.access import Rule
from packhouse.config.field_types import (
    Duration,
    Encoding,
    Section,
    Texts,
    Token,
    Trust,
    config_error,
    matching_pattern,
)
from packhouse.config.services import Neo4jServer

TypeName = Literal["text", "integer", "decimal", "float", "boolean", "date", "timestamp", "epoch_seconds", "epoch_ms"]
_Function = Annotated[str, matching_pattern(r"\w+(\.\w+)*:\w+", "write this as module:function, such as wiki:pages")]
_ColumnOfSource = Annotated[str, matching_pattern(r"[^.]+\..+", "write this as source.column, such as orders.items")]
_ORIGINS = ("path", "delta", "iceberg", "url", "python", "sql", "nested", "prometheus", "neo4j", "journal")
_SQL_NAMES = {"string": "text", "varchar": "text", "int": "integer", "bigint": "integer", "double": "float"}
_SQL_NAMES |= {"number": "decimal", "numeric": "decimal", "bool": "boolean"}
_SQL_NAMES |= {"datetime": "timestamp", "timestamptz": "timestamp"}
_DATABASE_URL = re.compile(r"(postgres(ql)?|mysql|mariadb|mssql|oracle|sqlite|duckdb|snowflake)(\+\w+)?://")


def has_credentials(address: str) -> bool:
    """Return whether an address holds a password, or a query such as that of a signed link."""
    return bool(re.search(r"://[^/@:]*:(?!\d+/)[^@]*@|://.*\?[\w-]+=", address))


def _usual_name(given: object) -> str:
    return _SQL_NAMES.get(name := str(given).lower(), name)


def _delimiter(given: str) -> str:
    if given in ("tab", r"\t"):
        return "\t"
    if not re.fullmatch(r'[^"\r\n]', given):
        raise config_error('write one character in quotes, such as ";", or the word tab')
    return given


class Provenance(Section):
    """The trust and freshness settings of a source or collection."""

    trust: Trust = "entered"
    """The trust grade: `reviewed` by a person, `entered` in a system, or `extracted` by a program."""
    base_freshness: float = Field(1.0, gt=0, le=1)
    """The freshness of a fact that was updated just now."""
    decay_per_hour: float = Field(0.0, ge=0)
    """λ in freshness = base × exp(−λ × hours since the update)."""
    ttl: Duration | None = None
    """A fact not updated for this long is marked stale."""
    refresh: Literal["hot", "warm", "cold"] = "warm"
    """How it is updated: `hot` by live events, `warm` by each build, or `cold` only after `approve`."""
    max_age: Duration | None = None
    """How long it may go without new data before an alert is raised and its facts are marked stale."""


class Prometheus(Section):
    """A Prometheus server, and the queries that make a source's rows."""

    url: SecretStr
    """The server, such as `http://prometheus:9090`. It may hold a user and a password."""
    queries: dict[str, str] = Field(min_length=1)
    """Each column, and the PromQL instant query that fills it. Series with the same labels share a row."""
    token: Token | None = None
    """A bearer token."""
    timeout: Duration = timedelta(seconds=30)
    """How long to wait for each query."""


class Cypher(Neo4jServer):
    """A Cypher query on Neo4j that makes a source's rows."""

    query: str = Field(min_length=1)
    """A query that returns properties. Each name after `AS` is a column."""


class Source(Provenance):
    """One table of input: where its rows are, and how to read them."""

    path: str | None = None
    """A file or a glob, relative to the workspace or at an fsspec address such as `s3://bucket/orders/*.csv`:
    CSV, TSV, JSON, JSON Lines, Parquet, xlsx, SQLite or DuckDB.
    """
    delta: str | None = None
    """The folder or address of a Delta table. Its latest version is read."""
    iceberg: str | None = None
    """The folder, address or metadata file of an Iceberg table. With `catalog`, its name, as `namespace.table`."""
    # These two hold credentials, so they are left out of every dump of the configuration.
    options: dict[str, Any] = Field(default_factory=dict, exclude=True, repr=False)
    """With an address: the file system's own options, such as `{endpoint_url: ..., key: ..., secret: ...}`."""
    catalog: dict[str, Any] | None = Field(None, exclude=True, repr=False)
    """With `iceberg`: the catalog's `name` and its pyiceberg properties, such as `{type: rest, uri: ...}`."""
    url: SecretStr | None = None
    """A database server, as a SQLAlchemy URL such as `postgresql://user:password@host/shop`."""
    python: _Function | None = None
    """A function that yields Arrow tables or batches, as `module:function`. The module may lie in the workspace."""
    sql: str | None = None
    """A DuckDB query over other sources."""
    nested: _ColumnOfSource | None = None
    """A list or an object keyed by id inside another source's rows, as `source.column`. Each element is a row."""
    keep: Texts = ()
    """Of `nested`: more columns of the parent row to copy. Its types' keys and access columns are always copied."""
    flatten: Texts = ()
    """Columns of objects to replace with a column for each member, so that `address` gives `address_city`."""
    prometheus: Prometheus | None = None
    """Current metrics from a Prometheus server."""
    neo4j: Cypher | None = None
    """The rows of a Cypher query."""
    journal: Literal["decisions"] | None = None
    """`decisions` reads the log of decisions that agents requested, with their reported outcomes."""
    decisions: Texts = ()
    """With `journal`: the decisions to include. By default, those that read only what their
    entity's viewers may see.
    """
    access: Rule | None = None
    """With `sql` or `journal`: who may see its rows. It replaces the row rules of the sources that it reads."""
    reveals: dict[str, Rule] = Field(default_factory=dict)
    """With `sql`: for each restricted `source.column` that it joins, filters or counts by, who may see the result."""
    table: str | None = None
    """The table or view of a database, the sheet of a workbook, or the key of a JSON file that holds the rows."""
    types: dict[str, Annotated[TypeName, BeforeValidator(_usual_name)]] = Field(default_factory=dict)
    """Column types, where inference would be wrong."""
    encoding: Encoding = "utf-8"
    """The encoding of a text file, such as `gbk`, `windows-1252` or `utf-16`."""
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = None
    """The character between the cells of a CSV file. By default, whichever of comma, semicolon, tab and `|` fits."""
    header_line: int | None = Field(None, ge=1)
    """The line or row that holds the column names. By default, the first one below any title."""
    header: Texts = ()
    """The column names of a CSV file or a sheet that has no header. With `header_line`, they replace that line's."""
    table_end: Literal["next_header", "blank_row", "last_row"] | None = None
    """Where the table ends, if a sheet or a CSV file has more below it. By default, a second table stops the build."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Set it if the values are ambiguous, as `1,234` is."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year. Set it if the values are ambiguous, as `01/02/2024` is."""
    century_start: int | None = Field(None, ge=1000, le=9900)
    """The earliest year that a two-digit year can mean. By default 1969, and the years 45 to 68 stop the build."""
    nulls: Texts = ("NULL", "null", "\\N")
    """The texts that mean a missing value in a CSV file or a workbook, besides an empty cell."""
    bad_rows: Literal["stop", "set_aside"] = "stop"
    """Whether a row that cannot be parsed stops the build, or is left out with a warning."""
    last_line_break: Literal["as_before", "required", "optional"] = "as_before"
    """Whether a CSV or JSON Lines file must end in a line break, which shows that it is not cut off."""
    max_loss: float = Field(0.2, ge=0, le=1)
    """The share of its rows that it may lose between two builds without `--allow-loss`. 1 for a `journal`."""

    @property
    def origin(self) -> str:
        """The key that says where the rows are, such as `path` or `url`."""
        return next(key for key in _ORIGINS if getattr(self, key))

    @property
    def location(self) -> str | None:
        """Where its files or its lake table are, if it has any."""
        return self.path or self.delta or self.iceberg

    @property
    def is_remote(self) -> bool:
        """Whether its location is an address, and not a path on this machine."""
        return "://" in (self.location or "")

    @property
    def parent(self) -> str | None:
        """The source that `nested` reads."""
        return self.nested and self.nested.partition(".")[0]

    @property
    def nested_column(self) -> str:
        return (self.nested or "").partition(".")[2]

    @model_validator(mode="before")
    @classmethod
    def _let_the_log_expire(cls, given: Any) -> Any:
        return {"max_loss": 1} | given if isinstance(given, dict) and given.get("journal") else given

    @model_validator(mode="after")
    def _have_one_origin(self) -> Self:
        if sum(bool(getattr(self, key)) for key in _ORIGINS) != 1:
            raise config_error("give exactly one of " + ", ".join(f"`{key}`" for key in _ORIGINS))
        if self.decisions and not self.journal:
            raise config_error("this applies only to `journal: decisions`", "decisions")
        if self.access and not (self.sql or self.journal):
            raise config_error(
                "this applies only to `sql` and `journal`. State the rule on each type or collection", "access"
            )
        if self.keep and not self.nested:
            raise config_error("this applies only to `nested`", "keep")
        if self.flatten and (self.sql or self.journal):
            raise config_error("this does not apply to `sql` or `journal`. Select the members in a query", "flatten")
        if self.reveals and not self.sql:
            raise config_error("this applies only to `sql`", "reveals")
        self._check_address()
        if self.url and not self.table:
            raise config_error("a source with a `url` needs a `table`")
        if self.table and not (self.path or self.url):
            raise config_error("this applies only to a database or a workbook", "table")
        return self

    def _check_address(self) -> None:
        if self.catalog is not None and (not self.iceberg or self.is_remote):
            raise config_error("this applies only to `iceberg` with a table's name, such as shop.orders", "catalog")
        if self.options and not self.is_remote:
            raise config_error("this applies only to an address, such as s3://bucket/orders.csv", "options")
        if self.is_remote and _DATABASE_URL.match(self.location or ""):
            raise config_error("this is for files. Give a database server as `url`", self.origin)
        if has_credentials(self.location or ""):
            raise config_error(
                "an address is shown in messages, so give its password or its query in `options`", self.origin
            )
