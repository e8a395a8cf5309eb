"""Keeps what a session's last answer was about, and says what the next question may refer back to."""

from msgspec.structs import replace

from packhouse.core.decimal_json import encode
from packhouse.core.query_schemas import MAX_ROWS, Query
from packhouse.errors import RequestError
from packhouse.questions.answering import Answer
from packhouse.questions.follow_ups import STEP
from packhouse.questions.retrieval import Question
from packhouse.reader.query.catalog import catalog_of
from packhouse.serving import query_answer
from packhouse.serving.agent_state.sessions import SessionStore


def earlier_entities(session: SessionStore, question: Question) -> list[str]:
    """List the last answer's entities. For "the one before", give the row next to its own in its query, if any."""
    anchors = session.anchors()
    if not (step := STEP.search(question.query)):
        return anchors
    if not anchors or not (stored := session.folder.get("ranking", "", Query)):
        return []
    release, caller, ranking = session.agent_store.release, session.agent_store.caller, stored.body
    column, order = ranking.group_by[0] if ranking.group_by else "id", ranking.order_by[0]
    try:
        rows = query_answer.answer(release, caller, replace(ranking, as_of=question.as_of)).result.rows
    except RequestError as error:
        if error.status != 400:
            raise
        return []  # a new release, or other claims, took away a field that it uses. The pack lists it as unresolved
    with release.view(caller, question.as_of) as view:
        is_field = all(order.lstrip("-") != measure.name for measure in ranking.measures)
        kind = catalog_of(view).path(ranking.type, order.lstrip("-"), "order_by").kind if is_field else None
    is_latest_first = order.startswith("-") and kind in ("date", "timestamp")
    listed = [row[column] for row in rows if row[column]]
    if anchors[0] not in listed:
        return []
    place = listed.index(anchors[0]) + (1 if bool(step["before"]) == is_latest_first else -1)
    return listed[place : place + 1] if place >= 0 else []


def previous_wording(session: SessionStore) -> str:
    """Give the last question, if it was computed, so that "and in 2026?" can continue it."""
    stored = session.folder.get("wording", "", str)
    return stored.body if stored else ""


def _keep_wording(session: SessionStore, answer: Answer) -> None:
    if answer.wording == previous_wording(session):
        return
    store = session.agent_store
    subjects = store.keyed_hashes(answer.record.anchors) | store.subjects([answer.wording])
    with session.folder.journal.writing():
        session.head()
        if answer.wording:
            session.folder.put("wording", "", answer.wording, subjects)
        else:
            session.folder.delete("wording", "")


def keep_focus(session: SessionStore, question: Question, answer: Answer) -> None:
    """Store the answer's entities and ranking. After a name that found no one entity, keep none of the earlier ones."""
    _keep_wording(session, answer)
    anchors, is_step = answer.record.anchors, STEP.search(question.query)
    if not anchors and (is_step or not (answer.assembly.findings.unresolved or answer.ambiguous)):
        return
    ranking = None if is_step else _ranking(answer.query)
    if anchors == session.anchors() and not ranking:
        return
    store = session.agent_store
    subjects, named = store.keyed_hashes(anchors), store.subjects([encode(ranking).decode()] if ranking else [])
    stays = is_step or (anchors and anchors[0] in session.anchors()[:1])
    with session.folder.journal.writing():
        session.head()
        session.folder.put("anchors", "", anchors, subjects)
        if ranking:
            session.folder.put("ranking", "", ranking, subjects | named)
        elif not stays:
            session.folder.delete("ranking", "")


def _ranking(query: Query | None) -> Query | None:
    """Widen a query that puts entities in order, so that it lists more of them. Give None for any other."""
    if not query or not query.order_by:
        return None
    if not query.group_by:
        return None if query.measures else replace(query, select=["id"], limit=MAX_ROWS)
    return replace(query, limit=MAX_ROWS) if query.group_by[0].rpartition(".")[2] == "id" else None
