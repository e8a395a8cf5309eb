"""Reports whether a reader can serve, and prepares a newly opened release for its first request."""

from dataclasses import dataclass

from packhouse.errors import RequestError
from packhouse.reader import Reader
from packhouse.reader.open_release import OpenRelease


@dataclass(frozen=True)
class ReaderHealth:
    release_id: str
    release_number: int
    built_at: float
    """The clock of the release's build, in seconds since the epoch."""
    has_refused_release: bool
    """Whether a newer release could not be opened."""
    lost_seconds: dict[str, float]
    """For how long the `journal` or the `store` has been out of reach."""
    stops_in: float | None
    """The seconds of grace that are left, while either is lost."""
    refusal: RequestError | None
    """What requests are answered, once the grace has run out."""


def health_of(reader: Reader) -> ReaderHealth:
    release, refusal = reader.release(), None
    try:
        release.journal.after(release.graph.position)
    except RequestError as error:
        refusal = error
    manifest, lost = release.manifest, dict(release.journal.lost())
    stops_in = round(release.journal.grace - max(lost.values()), 1) if lost else None
    return ReaderHealth(manifest.id, manifest.number, manifest.at / 1e6, bool(reader.problem), lost, stops_in, refusal)


def warm_up(release: OpenRelease) -> None:
    release.graph.count([])  # live changes need the tokenizer, and all packs would wait while it loads
    with release.lock:  # or /readyz would pass, and the first pack would stop the worker for the whole backlog
        release.graph.catch_up()
