"""Identify the owner of sessions, memories and traces, by a token's issuer, tenant and subject."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from packhouse.core import access_rules
from packhouse.core.templates import placeholders
from packhouse.errors import RequestError
from packhouse.release.plan import Plan

DEVELOPER = {"iss": "packhouse", "sub": "developer"}
"""What `packhouse token` puts in a token, so that a command with `--claim` is the same caller as one."""
_TENANT_CLAIMS = {"tenant", "tenant_id", "tid", "org", "org_id", "organization"}
_GRANTS = {"role", "roles", "groups", "permissions", "scope", "scp", "clearance"}
"""These differ within one tenant, and over one caller's time there."""
_OF_THE_TOKEN = {"exp", "iat", "nbf", "jti", "aud", "nonce", "at_hash", "c_hash", "auth_time", "sid"}


class Owner(NamedTuple):
    """Identifies a caller by keyed hashes, so that the journal's rows name nobody."""

    tenant: str
    key: bytes
    """Of the issuer, tenant and subject. It signs their traces."""
    claims: bytes
    """JSON, without the claims that differ between two tokens of one caller."""
    digest: bytes
    """Of `claims`."""
    has_subject: bool

    @property
    def person(self) -> str:
        if not self.has_subject:
            raise RequestError(403, "Sessions and memories belong to a subject, and the token has no `sub` claim.")
        return self.key.hex()


def owner_of(claims: Mapping[str, Any], plan: Plan, salt: str) -> Owner:
    def hashed(*parts: object) -> bytes:
        return hashlib.blake2b(msgspec.json.encode(parts), key=salt.encode(), digest_size=16).digest()

    who = claims if "iss" in claims else {**DEVELOPER, **claims}
    tenant = who["iss"], _tenant_labels(claims, plan)
    try:
        lasting = msgspec.json.encode({k: v for k, v in claims.items() if k not in _OF_THE_TOKEN}, order="sorted")
    except UnicodeEncodeError:
        raise RequestError(400, "One of the caller's claims is not valid Unicode text.") from None
    subject = who.get("sub")
    if DEVELOPER.items() <= who.items():  # such tokens all have one subject, so the other claims tell them apart
        subject = sorted(
            access_rules.labels_of({k: v for k, v in who.items() if k not in {*_OF_THE_TOKEN, "scope"}}, ())
        )
    key = hashed("person", tenant, subject) if subject else hashed("nobody", lasting)
    return Owner(hashed("tenant", tenant).hex(), key, lasting, hashed("claims", key, lasting)[:9], bool(subject))


def _tenant_labels(claims: Mapping[str, Any], plan: Plan) -> list[str]:
    always = (label for rule in plan.always for label in rule.all)
    named = {
        access_rules.claim_of(one) for one in always if placeholders(one) or access_rules.claim_of(one) not in _GRANTS
    }
    own = access_rules.labels_of({name: value for name, value in claims.items() if name in _TENANT_CLAIMS}, ())
    return sorted(
        own.union(label for label in access_rules.labels_of(claims, ()) if access_rules.claim_of(label) in named)
    )
