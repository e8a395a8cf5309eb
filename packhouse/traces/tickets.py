"""A trace's id. It carries all that replays a pack by id, so that such a pack writes nothing."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import blake2b
from typing import Literal

import msgspec

from packhouse.errors import RequestError

_SIGNATURE = 12
LARGEST_BUDGET = 10**9
"""No pack comes near it, so a larger budget gives the same one."""


class Request(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    kind: Literal["pack", "impact", "expand", "question", "query"]
    subject: str
    """The id that was asked for. For a question or a query, the key of its row in the journal."""
    budget: int | None = None
    audience: str | None = None
    identity: bool = False
    max_hops: int | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.budget and self.budget > LARGEST_BUDGET:  # an id holds numbers of up to 64 bits
            self.budget = LARGEST_BUDGET


class Ticket(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    release: int
    position: int
    issued_at: int
    caller: bytes
    """The digest of the caller's claims."""
    tokens: int
    request: Request
    as_of: int | None = None
    late: list[str] = []
    """The sources that were marked stale. Their deadlines move with each build, and no release keeps them."""


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Ticket).decode


def missing() -> RequestError:
    return RequestError(404, "There is no such trace.")


def _padded(ticket: Ticket, key: bytes) -> Ticket:
    """The position counts everyone's events, so an id holds it under a pad. Padding it again takes the pad off."""
    pad = int.from_bytes(blake2b(b"%d" % ticket.issued_at, key=key, digest_size=4).digest())
    return msgspec.structs.replace(ticket, position=ticket.position ^ pad)


def sign(ticket: Ticket, key: bytes) -> str:
    content = _encode(_padded(ticket, key))
    return urlsafe_b64encode(content + blake2b(content, key=key, digest_size=_SIGNATURE).digest()).rstrip(b"=").decode()


def unchecked(trace: str) -> Ticket:
    try:
        return _decode(urlsafe_b64decode(trace + "==")[:-_SIGNATURE])
    except (ValueError, msgspec.DecodeError):
        raise missing() from None


def checked(trace: str, key: bytes) -> Ticket:
    """Another caller's trace answers like one that was made up."""
    ticket = _padded(unchecked(trace), key)
    if not hmac.compare_digest(sign(ticket, key).encode(), trace.encode()):
        raise missing()
    return ticket
