"""A trace's id. It carries all that replays a pack by id, so that such a pack writes nothing."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import blake2b
from typing import Literal

import msgspec

from packhouse.errors import RequestError

_SIGNATURE = 12
MAX_BUDGET = 10**9
"""No pack comes near it, so a larger budget gives the same one."""


class PackRequest(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    kind: Literal["pack", "impact", "expand", "question", "query"]
    subject: str
    """The id that was asked for. For a question or a query, the key of its row in the journal."""
    budget: int | None = None
    audience: str | None = None
    identity: bool = False
    max_hops: int | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.budget and self.budget > MAX_BUDGET:  # an id holds numbers of up to 64 bits
            self.budget = MAX_BUDGET


class ShownMemories(msgspec.Struct, array_like=True, frozen=True):
    """The memories about its anchors that a pack was offered, and how many more there were."""

    ids: list[str] = []
    more: int = 0


class TraceToken(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    release: int
    position: int
    issued_at: int
    caller: bytes
    """The digest of the caller's claims."""
    tokens: int
    request: PackRequest
    as_of: int | None = None
    late: list[str] = []
    """The sources that were marked stale. Their deadlines move with each build, and no release keeps them."""
    memories: ShownMemories | None = None


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(TraceToken).decode


def trace_not_found() -> RequestError:
    return RequestError(404, "There is no such trace.")


def _padded(trace_token: TraceToken, key: bytes) -> TraceToken:
    """The position counts everyone's events, so an id holds it under a pad. Padding it again takes the pad off."""
    pad = int.from_bytes(blake2b(b"%d" % trace_token.issued_at, key=key, digest_size=4).digest())
    return msgspec.structs.replace(trace_token, position=trace_token.position ^ pad)


def sign(trace_token: TraceToken, key: bytes) -> str:
    fields = msgspec.structs.astuple(_padded(trace_token, key))
    content = _encode(fields if trace_token.memories else fields[:-1])  # as 0.2.0 signed it
    return urlsafe_b64encode(content + blake2b(content, key=key, digest_size=_SIGNATURE).digest()).rstrip(b"=").decode()


def decode_unverified(trace: str) -> TraceToken:
    try:
        return _decode(urlsafe_b64decode(trace + "==")[:-_SIGNATURE])
    except (ValueError, msgspec.DecodeError):
        raise trace_not_found() from None


def decode_verified(trace: str, key: bytes) -> TraceToken:
    """Another caller's trace answers like one that was made up."""
    trace_token = _padded(decode_unverified(trace), key)
    if not hmac.compare_digest(sign(trace_token, key).encode(), trace.encode()):
        raise trace_not_found()
    return trace_token
