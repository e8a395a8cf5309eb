"""Deciding what a question's pack holds once it has been read as a question about data."""

from collections.abc import Sequence

from packhouse.packs.graph_walk import PackItem, PackItems, reachable_items, walk
from packhouse.packs.pack import Status
from packhouse.questions.data.nearby_rows import trim_for_a_rule
from packhouse.questions.data.reading import DataAnswer, quoted
from packhouse.questions.data.words import key_of
from packhouse.reader.graph_view import GraphView

_MAX_ANCHORS = 3
_MAX_PER_LIST = 8
_MAX_PASSAGES = 2
_USE_A_QUERY = "For a count, a total or a filtered list, use the query tool (POST /v1/query)."


def with_data(view: GraphView, answer: DataAnswer, usual: PackItems, status: Status) -> tuple[PackItems, Status]:
    """Choose between the computed answer and the usual pack, which has the anchors' neighbours and the passages."""
    findings, status = _chosen(view, answer, usual, status)
    has_a_rule = any(one.slot == "evidence" and not one.rank[0] for one in findings.others)
    if findings is usual and status == "ok" and has_a_rule and answer.needs_no_lists and not answer.is_bare:
        trim_for_a_rule(findings)
    if not (findings.anchors or findings.others or findings.notes or findings.unresolved):
        findings.notes.append(f"No entity or passage fits the question, and nothing was computed. {_USE_A_QUERY}")
    return findings, status


def _chosen(view: GraphView, answer: DataAnswer, usual: PackItems, status: Status) -> tuple[PackItems, Status]:
    if answer.unresolved is not None:
        usual.unresolved = answer.unresolved
    passages = [one for one in usual.others if one.slot in ("evidence", "archive") and not one.rank[0]]
    if answer.facts and not answer.unexplained and not usual.unresolved:
        if answer.is_bare and passages:  # one word, such as "returns", is a search
            return usual, status
        is_rule = answer.asks_whether and not answer.names_a_type and any(_covers(one, answer) for one in passages)
        if is_rule and status == "ok":
            return usual, status  # "is there a fee for paying late" asks for the rule
        return _computed(view, answer, usual, passages), "ok"
    if not answer.unexplained or not (answer.wants_figures or answer.facts):
        return usual, status
    unknown = set(key_of(" ".join(answer.unexplained)))
    is_in_passages = status == "ok" and any(2 * len(unknown & _words(one)) >= len(unknown) for one in passages)
    if not answer.wants_figures and (is_in_passages or (not answer.nouns and (usual.anchors or status == "ok"))):
        return usual, status
    told = f"Not understood: {quoted(answer.unexplained)}."
    if is_in_passages or not answer.facts or (usual.anchors and not answer.wants_figures):
        if answer.wants_figures and not is_in_passages:  # far neighbours cannot make up for a missing count
            near = [one for one in usual.others if one.rank[0] <= 1]
            kept = reachable_items([*usual.anchors, *(one for one in near if not one.links)], near)
            usual.others = [one for one in near if one in kept]
        held = "what is linked to the entities that the question names" if usual.anchors else "only passages"
        held = f" The pack holds {held}." if usual.anchors or passages else ""
        usual.notes += [*answer.notes, f"{told} Nothing was counted or filtered.{held} {_USE_A_QUERY}"]
        return usual, status if is_in_passages or not answer.wants_figures else "insufficient"
    if passages and status == "ok" and not answer.wants_figures and not answer.has_conditions:
        return usual, status
    findings = _computed(view, answer, usual, passages)
    findings.notes.append(f"{told} {_USE_A_QUERY}")
    findings.others += (
        []
        if usual.anchors
        else [one for one in passages[:_MAX_PASSAGES] if not one.links and one not in findings.others]
    )
    return findings, "insufficient"


def _words(passage: PackItem) -> set[str]:
    return set(key_of(passage.fragment.text))


def _covers(passage: PackItem, answer: DataAnswer) -> bool:
    """Tell whether a passage has most of the words of a question that picks out no rows."""
    asked = set(key_of(" ".join(answer.general_words)))
    return len(asked) > 1 and 2 * len(asked & _words(passage)) > len(asked)


def _computed(view: GraphView, answer: DataAnswer, usual: PackItems, passages: Sequence[PackItem]) -> PackItems:
    found = answer.interpretation
    subjects = found.subjects[:_MAX_ANCHORS] if found.wants_details or len(found.subjects) == 1 else []
    entities = list(dict.fromkeys([*subjects, *answer.entities[:_MAX_ANCHORS]]))
    nodes = [node for entity in entities if (node := view.find(entity)) is not None]
    detailed = set(nodes[: len(subjects)]) if found.wants_details else set()
    looked_up = set(nodes[:1]) if found.is_lookup and len(subjects) == 1 else set()

    def choose(parent: PackItem, link_type: int, visible: list[int]) -> list[int]:
        if parent.node in detailed:
            return visible[:_MAX_PER_LIST]
        # "who looks after my account" may mean any of the things that the row points to.
        return visible if parent.node in looked_up and len(visible) == 1 and not link_type % 2 else []

    findings = walk(view, nodes, choose, hops=1) if detailed or looked_up else walk(view, nodes, hops=0)
    others = [
        one
        for one in findings.others
        if one.slot == "facts" or (one.slot == "process" and (found.is_lookup or detailed))
    ]
    kept = reachable_items(findings.anchors, others)
    findings.others = [fact for _, fact in answer.facts] + [one for one in others if one in kept]
    findings.omitted = dict.fromkeys(findings.omitted, 0)
    asked = set(key_of(" ".join(answer.nouns)))
    # "payment days" may be both a field and a clause of a contract.
    is_lookup = found.is_lookup and len(asked) > 1
    fitting = [
        one
        for one in passages
        if answer.may_ask_for_a_rule or _covers(one, answer) or (is_lookup and asked <= _words(one))
    ]
    for one in fitting[:_MAX_PASSAGES]:
        one.links = []
        findings.others.append(one)
    # A note on a follow-up or a near match is about an entity, which the answer may not have needed.
    findings.notes = [*(usual.notes if answer.entities else ()), *answer.notes]
    findings.unresolved = usual.unresolved
    return findings
