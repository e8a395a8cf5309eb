"""What became of a pack: the fragments cited, a rating and an outcome. It is stored as ids and numbers."""

import re

import msgspec

from packhouse.core import times
from packhouse.core.api_schemas import Feedback, Noted
from packhouse.core.files import digest
from packhouse.core.retrieval_log import RetrievalLog
from packhouse.decisions import decision_log
from packhouse.errors import RequestError
from packhouse.reader.journal.journal import Journal
from packhouse.reader.search.analyser import analyse
from packhouse.reader.search.keyword_query import FUNCTION_WORDS
from packhouse.release import canary_groups
from packhouse.serving.agent_state.agent_store import AgentStore
from packhouse.serving.traces.replay import replay

SCHEMA = [
    """create table feedback (
        key text primary key, trace text not null, at bigint not null, release text not null, intent text not null,
        tokens bigint not null, rating bigint, problem text, outcome text, review text, open bigint not null,
        candidates text not null, subjects text not null)""",
    """create table feedback_fragments (
        key text not null, id text not null, source text not null, slot text not null, cited bigint not null,
        primary key (key, id))""",
    "alter table feedback add column cohort text not null default ''",
]
_LOW_RATING = 2
_SHARE_OF_REFERENCE = 0.5


class FlaggedAnswer(msgspec.Struct):
    """An answer that waits for a person."""

    id: str
    reason: str
    intent: str
    received_at: str
    trace: str


def record_feedback(agent_store: AgentStore, given: Feedback) -> Noted:
    """Later feedback on the same trace takes the place of the earlier."""
    if given.trace.startswith(decision_log.PREFIX):
        if not given.outcome or given != Feedback(given.trace, outcome=given.outcome):
            raise RequestError(400, "Feedback on a decision takes an `outcome`, and nothing else.")
        decision_log.report_outcome(agent_store.release, agent_store.caller, given.trace, given.outcome)
        return Noted(0, 0, False)
    if given.reference and not given.answer:
        raise RequestError(400, "A reference needs the answer that it is compared with.")
    replayed, journal = replay(agent_store.release, agent_store.caller, given.trace), agent_store.release.journal
    replayed.require_exact()
    kept, asked = replayed.assembly.kept, replayed.record or RetrievalLog(f"{replayed.trace_token.request.kind} by id")
    served = {name: found.fragment.id for found in kept for name in (found.mark, str(found.mark), found.fragment.id)}
    if unknown := [place for place, name in enumerate(given.cited) if name not in served]:
        raise RequestError(422, f"cited[{unknown[0]}] is no id or mark of a fragment in this pack.")
    cited = {served[name] for name in given.cited}
    candidates = [(one.keywords, one.vectors, asked.shortened.get(one.id, one.id) in cited) for one in asked.candidates]
    key, reason = digest(given.trace)[:16], _reason(given)
    subjects = agent_store.keyed_hashes([*served.values(), replayed.trace_token.request.subject])
    journal.ensure("feedback", SCHEMA)
    with journal.writing():
        delete(journal, key)
        journal.query(
            "insert into feedback values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(key, given.trace, replayed.trace_token.issued_at, replayed.release.manifest.id, asked.intent),
            *(replayed.trace_token.tokens, given.rating, given.problem, given.outcome, reason, int(bool(reason))),
            *(msgspec.json.encode(candidates).decode(), " ".join(sorted(subjects))),
            canary_groups.cohort_name(replayed.release.manifest, replayed.assembly.view.labels),
        )
        for found in kept:
            name, origin = found.fragment.id, found.fragment.origin
            source = origin if origin.startswith("doc:") else found.fragment.source
            insert = "insert into feedback_fragments values (?, ?, ?, ?, ?) on conflict do nothing"
            journal.query(insert, key, name, source, found.slot, int(name in cited))
    return Noted(len(kept), len(cited), bool(reason))


def _reason(given: Feedback) -> str | None:
    reasons = [f"rated {given.rating} of 5"] if given.rating and given.rating <= _LOW_RATING else []
    reasons += [given.problem.replace("_", " ")] if given.problem else []
    if given.answer and given.reference and _misses(given.answer, given.reference):
        reasons.append("misses its reference answer")
    return ", ".join(reasons) or None


def _misses(answer: str, reference: str) -> bool:
    """It must have every number of the reference and half of its words. This reads words, not meaning."""
    said, wanted = (set(analyse(re.sub(r"\[\d+\]", "", text))) for text in (answer, reference))
    wanted = wanted - FUNCTION_WORDS or wanted
    lacking = wanted - said
    return any(term[0].isdigit() for term in lacking) or len(lacking) > (1 - _SHARE_OF_REFERENCE) * len(wanted)


def delete(journal: Journal, key: str) -> None:
    for table in ("feedback", "feedback_fragments"):
        journal.query(f"delete from {table} where key = ?", key)


def flagged_answers(journal: Journal) -> list[FlaggedAnswer]:
    journal.ensure("feedback", SCHEMA)
    rows = journal.query("select key, review, intent, at, trace from feedback where open = 1 order by at, key")
    return [FlaggedAnswer(key, reason, intent, times.rfc3339(at), trace) for key, reason, intent, at, trace in rows]


def close(journal: Journal, keys: list[str]) -> None:
    journal.ensure("feedback", SCHEMA)
    with journal.writing():
        for key in keys:
            if not journal.query("update feedback set open = 0 where key = ? and open = 1 returning key", key):
                raise RequestError(400, f"No answer {key!r} is waiting, so nothing was done.")
