"""Open a Neo4j session, and turns the driver's errors into messages that quote no credentials or values."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from packhouse.config.services import Neo4jServer
from packhouse.errors import ConfigError, PackhouseError

if TYPE_CHECKING:
    from neo4j import Session

RETRY_SECONDS = 30.0


@contextmanager
def session(server: Neo4jServer, key: str, mode: Literal["READ", "WRITE"]) -> Iterator["Session"]:
    """Open a session on the configured database. `key` is the setting in `packhouse.yml` that errors point to."""
    try:
        from neo4j import GraphDatabase
        from neo4j.exceptions import AuthError, CypherSyntaxError, DriverError, Neo4jError
    except ImportError:
        raise ConfigError(f"`{key}` needs the driver. Install Packhouse with its `neo4j` extra.") from None
    # It warns of each label that is not in use yet, and its notes of retries quote the server's messages.
    logging.getLogger("neo4j").setLevel(logging.CRITICAL)
    auth = (server.user, server.password.get_secret_value()) if server.password else None
    options = {"telemetry_disabled": True, "max_transaction_retry_time": RETRY_SECONDS, "connection_timeout": 10}
    where = f"Neo4j at {server.url}"
    try:
        with (
            GraphDatabase.driver(server.url, auth=auth, **options) as driver,  # type: ignore[arg-type]
            driver.session(database=server.database, default_access_mode=mode) as opened,
        ):
            # This fails at once, where a transaction would keep retrying. `verify_connectivity` would check the
            # user's home database, which they may not be granted.
            opened.run("RETURN 1").consume()
            yield opened
    except AuthError:
        raise PackhouseError(f"{where} refused the login. Check {key}.user and {key}.password.") from None
    except CypherSyntaxError as error:
        raise ConfigError(f"{key}: {where} cannot read the query: {error.message}") from None
    except Neo4jError as error:
        if error.code == "Neo.ClientError.Database.DatabaseNotFound":
            raise PackhouseError(f"{where} has no such database. Check {key}.database.") from None
        if error.code == "Neo.ClientError.Statement.AccessMode":
            raise ConfigError(f"{key}.query: this writes to the database. A source may only read.") from None
        raise PackhouseError(f"{where} answered {error.code}. See its log.") from None
    except DriverError as error:
        raise PackhouseError(f"{where} cannot be reached ({type(error).__name__}). Check {key}.url.") from None
