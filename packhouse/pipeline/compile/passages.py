"""Split the documents' history into passages, and render each with its summaries."""

import re
from collections import defaultdict
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from packhouse.core import access_rules
from packhouse.core.times import FOREVER
from packhouse.pipeline.compile.job import CompileJob, for_each_distinct
from packhouse.pipeline.documents import split
from packhouse.release import canary_groups, fragments, rendering
from packhouse.release.fragments import Fragment
from packhouse.release.plan import LIVE

_NUMBERED = re.compile(r"第|\d")  # the label of a clause, which its text opens with anyway
_CANARY_SUFFIX = "\0\0canary"  # keeps the two sides of a document apart while they are split, and sorts them together
_Section = tuple[str, str, str]
"""The id, heading and text of a section's summary."""


def read(job: CompileJob) -> pa.Table:
    """Return all passages.

    A document that a canary changes comes twice, with its whole history, once for each group.
    """
    versions = job.table(
        """
        with live as (select * exclude (source, batch, trust) from documents),
        ended as (
            select live.* replace (least(valid_to, since) as valid_to)
            from live left join tried using (id, edition)
            where id in (select id from tried) and valid_from < coalesce(since, $1)
        ),
        begun as (select * exclude (since), since as valid_from, $1 as valid_to from tried where text is not null),
        ruled as (select id, any_value(record) as record from tried group by id),
        sides as (
            select *, if(id in (select id from tried), $2, '') as side from live
            union all by name
            select theirs.* replace (id || $4 as id, coalesce(ruled.record, theirs.record) as record), $3 as side
            from (from ended union all by name from begun) as theirs inner join ruled using (id)
        )
        select * exclude (side), json_array(collection, record::json, side)::varchar as access
        from sides where list_contains($5::varchar[], collection) order by id, edition, valid_from
        """,
        *(FOREVER, canary_groups.CONTROL, canary_groups.CANARY, _CANARY_SUFFIX, list(job.plan.collections)),
    )

    def number(text: str) -> int:
        collection, record, group = msgspec.json.decode(text)
        audience = access_rules.audience_for_row(job.plan.collections[collection], record)
        return job.audiences.number(canary_groups.limit_to_group(audience, group) if group else audience)

    ruled = versions.append_column("rule", pa.array(for_each_distinct(versions["access"], number), pa.int32()))
    passages = split(job.workspace, ruled.drop_columns("access"), job.count)
    twins = pc.ends_with(passages["document_id"], _CANARY_SUFFIX).to_numpy(zero_copy_only=False)
    job.counts["twins"] = int((passages["valid_to"].to_numpy()[twins] == FOREVER).sum())
    for name in ("id", "document_id", "section_id"):
        own = pc.replace_substring(passages[name], _CANARY_SUFFIX, "")
        passages = passages.set_column(passages.column_names.index(name), name, own)
    return passages


def render(job: CompileJob, passages: pa.Table, first: int) -> list[bytes]:
    """Render the passages' fragments, numbered from `first`, and after them their summaries."""
    originals: list[Fragment] = []
    summaries: list[Fragment] = []
    sections: dict[_Section, int] = {}

    def add_summary(fragment: Fragment) -> int:
        summaries.append(fragment)
        return first + len(passages) + len(summaries) - 1

    rows = passages.to_pylist()
    sources = _sources_of_sections(rows)
    for row in rows:
        shorter = -1
        if row["section_summary"]:
            if (section := _section_of(row)) not in sections:
                sections[section] = add_summary(_render_text(row, *section, -1))
                summaries[-1].data = _derived_from(sources[section])
            shorter = sections[section]
        heading = " > ".join(filter(None, [row["title"], *row["headings"]]))
        if row["summary"]:
            text = _with_warning(row["summary"], row["summary_omits"], row["id"])
            shorter = add_summary(_render_text(row, f"{row['id']}!summary", f"{heading} (summary)", text, shorter))
            summaries[-1].data = _derived_from([row["id"]])
        if row["headings"] and _NUMBERED.match(label := row["headings"][-1]) and row["text"].startswith(label):
            heading = " > ".join(filter(None, [row["title"], *row["headings"][:-1]]))
        originals.append(_render_text(row, row["id"], heading, row["text"], shorter))
        found = {name: row[name] for name in ("collection", "document", "title", "headings", "text")}
        originals[-1].data = msgspec.json.encode(found)
    rendering.count_fragment_tokens(originals + summaries, job.count)
    return [fragments.encode(fragment) for fragment in originals + summaries]


def _section_of(row: dict[str, Any]) -> _Section:
    path = " > ".join(filter(None, [row["title"], *row["headings"][: row["section_depth"]]]))
    text = _with_warning(row["section_summary"], row["section_omits"], row["section_id"])
    return row["section_id"], f"{path} (summary of a section)", text


def _with_warning(summary: str, omits_exception: bool, full_text_id: str) -> str:
    """End a summary that leaves out an exception with the id that gives the full text."""
    return f"{summary}\nExceptions are left out: expand {full_text_id}" if omits_exception else summary


def _derived_from(ids: list[str]) -> bytes:
    return msgspec.json.encode({"DERIVED_FROM": ids})


def _sources_of_sections(rows: list[dict[str, Any]]) -> dict[_Section, list[str]]:
    """List the passages behind each section summary. Versions share a summary, so name only passages that all have."""
    sections: dict[_Section, dict[str, tuple[int, int]]] = defaultdict(dict)
    for row in rows:
        if row["section_summary"]:
            spans = sections[_section_of(row)]
            valid_from, valid_to = spans.get(row["id"], (row["valid_from"], row["valid_to"]))
            spans[row["id"]] = min(valid_from, row["valid_from"]), max(valid_to, row["valid_to"])
    result = {}
    for section, spans in sections.items():
        whole = min(valid_from for valid_from, _ in spans.values()), max(valid_to for _, valid_to in spans.values())
        result[section] = [passage for passage, span in spans.items() if span == whole]
    return result


def _render_text(row: dict[str, Any], identifier: str, heading: str, text: str, shorter: int) -> Fragment:
    source, origin = f"{row['collection']}/{row['document']}", f"doc:{row['collection']}"
    if row["document_id"].startswith("term:"):  # typed into packhouse.yml, so it has the default provenance
        source, origin = row["collection"], LIVE
    fragment = rendering.render_passage(identifier, heading, text, source, origin, row["updated_at"])
    fragment.shorter = shorter
    return fragment
