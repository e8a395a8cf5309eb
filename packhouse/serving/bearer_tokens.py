"""Verifying bearer tokens, and signing development ones with the workspace's own key."""

import logging
import os
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import jwt
from pydantic import BaseModel

from packhouse.config.access import Auth
from packhouse.config.loader import load
from packhouse.core.files import fsync
from packhouse.core.state_paths import StatePaths
from packhouse.errors import ConfigError, RequestError
from packhouse.serving.token_issuers import audiences_of, with_scopes

log = logging.getLogger(__name__)
_OWN = "packhouse"
KEY_CACHE_SECONDS = 300
REFETCH_SECONDS = 10
"""The least time between two fetches, however many unknown key ids arrive."""
CLOCK_SKEW_SECONDS = 60
"""How far the issuer's clock may run ahead of ours. A token's expiry gets no such allowance."""
_PUBLIC_KEY_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]


class _AuthOnly(BaseModel):
    """A reader needs no other key, and so none of the variables that the sources name."""

    auth: Auth | None = None


def configured_auth(workspace: Path) -> Auth | None:
    return load(workspace, _AuthOnly).auth


def _own_key(state: StatePaths) -> str:
    if not state.key.exists():
        state.create()
        draft = state.key.with_name(f".key-{secrets.token_hex(8)}")
        draft.touch(0o600)
        draft.write_text(secrets.token_hex(32))
        fsync(draft)
        with suppress(FileExistsError):  # another process was first, and its key stands
            os.link(draft, state.key)
        draft.unlink()
    if len(key := state.key.read_text()) < 32:
        raise ConfigError(f"{state.key} is cut short, so tokens could be forged. Delete it, and a new key is made.")
    return key


def sign_development_token(state: StatePaths, claims: Mapping[str, Any], seconds: float) -> str:
    now = int(time.time())
    return jwt.encode(
        {"sub": "developer", "iss": _OWN, "aud": _OWN, "exp": now + int(seconds), **claims}, _own_key(state)
    )


class _Keys(jwt.PyJWKClient):
    """The library pauses only after a fetch that worked, so it would ask a failing issuer on every request."""

    def __init__(self, url: str) -> None:
        super().__init__(url, lifespan=KEY_CACHE_SECONDS, timeout=5, cooldown_duration=REFETCH_SECONDS)
        self._retry_at = float("-inf")

    def fetch_data(self) -> Any:
        if time.monotonic() >= self._retry_at:
            try:
                return super().fetch_data()
            except (jwt.PyJWTError, OSError, ValueError) as error:
                log.error("The keys at %s cannot be fetched: %s", self.uri, error)
                self._retry_at = time.monotonic() + REFETCH_SECONDS
        raise RequestError(503, "The issuer's keys cannot be fetched.")


class TokenVerifier:
    def __init__(self, state: StatePaths, auth: Auth | None) -> None:
        self.auth = auth
        self._keys = _Keys(auth.jwks_url) if auth else None
        self._own_key = "" if auth else _own_key(state)

    def claims(self, token: str) -> dict[str, Any]:
        issuer, audience = (self.auth.issuer, self.auth.audience) if self.auth else (_OWN, _OWN)
        try:
            key = self._keys.get_signing_key_from_jwt(token).key if self._keys else self._own_key
            algorithms = _PUBLIC_KEY_ALGORITHMS if self._keys else ["HS256"]
            # An `iat` is no limit on validity. The library's `leeway` would extend `exp` too, so `nbf` is read here.
            options: Any = {"require": ["exp"], "verify_iat": False, "verify_nbf": False, "verify_aud": False}
            claims = jwt.decode(token, key, algorithms, options, issuer=issuer)
            if audience not in audiences_of(claims):
                raise jwt.InvalidAudienceError
            if not float(claims.get("nbf", 0)) <= time.time() + CLOCK_SKEW_SECONDS:
                raise RequestError(401, "The token is not valid yet. Check the clocks of the reader and the issuer.")
            return with_scopes(claims)
        except jwt.ExpiredSignatureError:
            raise RequestError(401, "The token has expired.") from None
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError):  # TypeError: a key of another kind
            raise RequestError(401, "The token is not valid here.") from None
