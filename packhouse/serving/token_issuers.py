"""Where Entra ID, Okta and Cognito put the claims that a standard access token has under `aud` and `scope`."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from packhouse.errors import RequestError

_OWN_SCOPE = re.compile(r"(?:events|decisions|metrics):\w+")
_RESOURCE_SERVER = "packhouse/"
"""Cognito puts the identifier of a resource server before each of its scopes."""


def audiences_of(claims: Mapping[str, Any]) -> list[Any]:
    """Cognito's access tokens have no `aud`, and name the app client under `client_id`."""
    if "aud" not in claims and claims.get("token_use") == "access":
        return [claims.get("client_id")]
    return _listed(claims.get("aud"))


def with_scopes(claims: dict[str, Any]) -> dict[str, Any]:
    """The claims, with every scope that the token grants under `scope`.

    Entra ID gives an application its permissions as `roles`. Only Packhouse's own scopes are taken from there, so that
    a role called `admin` does not pass a rule that asks for `scope:admin`.
    """
    stated = _words(claims.get("scope"))
    granted = [*stated, *_words(claims.get("scp"))]
    granted += [scope.removeprefix(_RESOURCE_SERVER) for scope in granted]
    granted += [role for role in _listed(claims.get("roles")) if isinstance(role, str) and _OWN_SCOPE.fullmatch(role)]
    return claims if set(granted) == set(stated) else claims | {"scope": " ".join(dict.fromkeys(granted))}


def has_too_many_groups(claims: Mapping[str, Any]) -> bool:
    """Past its limit, Entra ID leaves out all of a user's groups, and says so in one of two other claims."""
    elsewhere = claims.get("_claim_names")
    is_marked = bool(claims.get("hasgroups")) or (isinstance(elsewhere, dict) and "groups" in elsewhere)
    return is_marked and "groups" not in claims


def require_groups_unused(asked: Collection[str]) -> None:
    """For a token that lacks its groups, whose caller would silently miss all that the groups give access to."""
    if "groups" in asked:
        raise RequestError(
            403,
            "The access rules read `groups`, and the issuer left them out of this token because the user is in too "
            "many (Entra ID's limit is 200). Have it send only the application's groups, or use app roles.",
        )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _words(value: Any) -> list[str]:
    return [word for item in _listed(value) if isinstance(item, str) for word in item.split()]
