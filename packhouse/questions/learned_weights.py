"""The keyword weights that `packhouse learn` has adopted for each intent."""

import msgspec
from msgspec.structs import replace

from packhouse.errors import RequestError
from packhouse.questions.document_catalog import DocumentCatalog
from packhouse.reader.journal.journal import Journal
from packhouse.reader.open_release import OpenRelease
from packhouse.release.lexicon import CustomIntent

Adopted = dict[str, list[tuple[int, float]]]
"""By intent: the first release that each weight is for, and the weight."""
JOURNAL_SETTING = "fusion_weights"


def learned_intents(release: OpenRelease) -> list[CustomIntent]:
    """With the weights that were adopted before the release was built, so that every worker ranks alike."""
    try:
        return release.part(_with_weights)
    except RequestError:  # questions are answered also while the journal is out of reach
        return release.part(DocumentCatalog).intents


def _with_weights(release: OpenRelease) -> list[CustomIntent]:
    own = {one.name: one for one in release.part(DocumentCatalog).intents}
    for name, history in adopted_weights(release.journal).items():
        intent = own.get(name, CustomIntent(name, (), None, (), False))
        weights = [weight for first, weight in history if first <= release.manifest.number]
        if weights and intent.keyword_weight is None:
            own[name] = replace(intent, keyword_weight=weights[-1])
    return list(own.values())


def adopted_weights(journal: Journal) -> Adopted:
    rows = journal.query("select value from settings where name = ?", JOURNAL_SETTING)
    return msgspec.json.decode(rows[0][0], type=Adopted) if rows else {}
