"""Turns a request's `Authorization` header into a verified caller."""

import logging
import time
from pathlib import Path

from packhouse.config.access import Auth
from packhouse.errors import ConfigError, RequestError
from packhouse.reader import Caller, Reader
from packhouse.serving import token_issuers
from packhouse.serving.bearer_tokens import TokenVerifier, configured_auth

log = logging.getLogger(__name__)
_MAX_CALLERS = 50_000
_RECHECK_SECONDS = 300  # so that a key which the issuer has withdrawn stops working before its tokens expire


class Authenticator:
    """Verifies bearer tokens and caches the result, because a verification costs as much as the rest of a request."""

    def __init__(self, workspace: Path, reader: Reader) -> None:
        self._workspace, self._reader = workspace, reader
        self._verifier = TokenVerifier(reader.state, configured_auth(workspace))
        self._callers: dict[str, tuple[Caller, float]] = {}
        reader.on_switch.append(lambda _: self._reload_settings())

    @property
    def auth(self) -> Auth | None:
        """The `auth` setting that is in force, or None where the workspace signs its own tokens."""
        return self._verifier.auth

    def is_cached(self, authorization: str) -> bool:
        """Tell whether `authenticate` would succeed at once, with no keys to fetch and no release to open."""
        return self._reader.is_current() and self._cached_caller(authorization) is not None

    def _cached_caller(self, authorization: str) -> Caller | None:
        known = self._callers.get(authorization)
        return known[0] if known and time.time() < known[1] else None

    def authenticate(self, authorization: str) -> Caller:
        """Return the header's caller. Raise 401 for a bad token, 403 if it lacks its groups, or 503 with no keys."""
        self._reader.refresh()
        if caller := self._cached_caller(authorization):
            return caller
        callers, now = self._callers, time.time()
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise RequestError(401, "Send a token: Authorization: Bearer JWT.")
        caller = Caller(self._verifier.claims(token.strip()))
        if token_issuers.has_too_many_groups(caller.claims):
            token_issuers.require_groups_unused(self._reader.release().manifest.plan.claims)
        if len(callers) >= _MAX_CALLERS:
            callers.clear()
        callers[authorization] = caller, min(float(caller.claims["exp"]), now + _RECHECK_SECONDS)
        return caller

    def _reload_settings(self) -> None:
        try:
            auth = configured_auth(self._workspace)
        except ConfigError as error:
            log.error("%s The earlier `auth` setting stays.", error)
        else:
            if auth != self._verifier.auth:
                self._verifier, self._callers = TokenVerifier(self._reader.state, auth), {}
