"""Lists the entities that fit a name, key or contact detail, the closest first."""

from typing import cast

from packhouse.core import ids
from packhouse.core.api_schemas import FoundEntities, FoundEntity
from packhouse.core.templates import fill
from packhouse.errors import RequestError
from packhouse.questions.entity_names import EntityNames
from packhouse.questions.names.candidates import Candidate, Fit, all_candidates
from packhouse.questions.names.term_index import first_by_id, of_types
from packhouse.questions.names.wording import Wording
from packhouse.reader import Caller
from packhouse.reader.graph_view import GraphView
from packhouse.reader.live.live_graph import LiveGraph
from packhouse.reader.open_release import OpenRelease
from packhouse.release.rendering import EntityRenderer, quote_if_needed, quote_text

MAX_NAME_CHARACTERS, MAX_RESULTS = 300, 100
_SCORES = {Fit.EXACT: 1, Fit.WHOLE: 0.95, Fit.PART: 0.8, Fit.WHOLE_WITH_TYPO: 0.75, Fit.PART_WITH_TYPO: 0.6}


def look_up_entities(
    release: OpenRelease, caller: Caller, text: str, type_name: str | None, limit: int, as_of: str | None
) -> FoundEntities:
    """Take the whole text as a name, so that ordinary words count too. Equal scores are in order of id."""
    if not text.strip() or len(text) > MAX_NAME_CHARACTERS:
        raise RequestError(400, f"Give a name of 1 to {MAX_NAME_CHARACTERS} characters. This has {len(text.strip())}.")
    if not 1 <= limit <= MAX_RESULTS:
        raise RequestError(400, f"The limit must be from 1 to {MAX_RESULTS}.")
    with release.view(caller, as_of) as view:
        is_number = type_name and text.strip(" #").isdecimal()  # it finds C02 only after its type
        wording = Wording(release.part(EntityNames), view, f"{type_name} {text}" if is_number else text)
        if type_name and type_name not in wording.types:
            known = f"The types are: {', '.join(sorted(wording.types))}." if wording.types else "This caller has none."
            raise RequestError(400, f"There is no type {type_name[:100]!r}. {known}")
        candidates = all_candidates(wording, is_name=True)
        codes = [one for one in candidates if one.is_identifier and one[:2] == (0, len(wording.words))]
        # INV-2026-1130 is not also whatever has the key 1130.
        scored = [(_score(wording, one), one) for one in candidates if not codes or one[:2] == codes[0][:2]]
        best: dict[str, tuple[float, int]] = {}
        for score, one in sorted(scored, key=lambda pair: -pair[0]):
            types = {type_name} if type_name else wording.types_before(one.start)
            nodes = of_types(view, one.nodes, types) if types else one.nodes
            for entity, node in first_by_id(view, nodes, limit).items() if score else ():
                best.setdefault(entity, (score, node))
        ranked = sorted(best.items(), key=lambda item: (-item[1][0], item[0]))[:limit]
        return FoundEntities([FoundEntity(entity, _label(view, node), score) for entity, (score, node) in ranked])


def _score(wording: Wording, one: Candidate) -> float:
    """Scale the score of the fit by the share of the text that it explains. Type words and grammar need no match."""
    outside = [place for place in range(len(wording.words)) if not one.start <= place < one.end]
    if outside and all(map(wording.is_reserved, range(one.start, one.end))):
        return 0
    size = one.end - one.start
    is_typed = bool(wording.types_before(one.start))
    missed = [at for at in outside if not wording.is_reserved(at) and not (is_typed and at < one.start)]
    return round(_SCORES[one.fit] * size / (size + len(missed)), 2)


def _label(view: GraphView, node: int) -> str | None:
    graph = cast(LiveGraph, view.graph)
    plan, version = graph.plan.types[ids.type_of(graph.id_of(node))], graph.version(node, view.at)
    if not plan.label or version is None:
        return None
    if "" in plan.secret_of and not view.visibility_mask[graph.secret_rules(node)[plan.secret_of[""]]]:
        return None
    return fill(plan.label, EntityRenderer(graph.plan, plan).masked(version.record)).strip() or None


def as_text(found: FoundEntities) -> str:
    lines = (
        f"{one.score:.2f} {quote_if_needed(one.id)} {quote_text(one.label) if one.label else ''}"
        for one in found.results
    )
    return "".join(f"{line.rstrip()}\n" for line in lines)
