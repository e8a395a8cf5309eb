"""An impact pack's text: YAML with one line for each fragment."""

import re
from collections.abc import Mapping, Sequence

from packhouse.core import ids
from packhouse.core.api_schemas import Affected
from packhouse.core.decimal_json import decode_record, encode
from packhouse.packs import markup
from packhouse.packs.graph_walk import PackItem
from packhouse.release import rendering
from packhouse.release.plan import Plan

# What YAML 1.1 and 1.2 both read back as the same text, inside braces too.
_is_plain = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[^\W\d][\w.-]*(?:[:/][\w.-]+)*").fullmatch
_UNPRINTABLE = re.compile("[\x7f-\x9f\ufeff\ufffe\uffff]")


def sections(
    kept: Sequence[PackItem], anchors: Sequence[PackItem], affected: Mapping[PackItem, Affected]
) -> dict[str, list[PackItem]]:
    """`affected` is there even when it is empty, since that is the answer."""
    found: dict[str, list[PackItem]] = {"impact_of": [], "affected": [], "related": [], "evidence": []}
    for one in kept:
        name = "affected" if one in affected else "related" if one.slot == "facts" else "evidence"
        found["impact_of" if one in anchors else name].append(one)
    return {name: own for name, own in found.items() if own or name == "affected"}


def document(
    plan: Plan, parts: Mapping[str, list[PackItem]], affected: Mapping[PackItem, Affected], omitted: Mapping[str, int]
) -> str:
    rows = []
    for name, own in parts.items():
        if own or not omitted["facts"]:
            rows += [f"{name}:" if own else f"{name}: []", *(_line(plan, one, affected.get(one)) for one in own)]
    if left_out := [f"{slot}: {count}" for slot, count in omitted.items() if count]:
        rows.append(f"left_out: {{{', '.join(left_out)}}}")
    return "\n".join(rows) + "\n"


def _line(plan: Plan, found: PackItem, affected: Affected | None) -> str:
    fragment, parts = found.fragment, [f"cite: [{found.mark}]"]
    if found.slot == "facts":
        parts.append(f"id: {_scalar(fragment.id)}")
    if affected:
        parts += [f"hops: {affected.hops}", f"score: {affected.score:.3f}".rstrip("0").rstrip(".")]
        parts.append(f"path: [{', '.join(map(_scalar, affected.path))}]")
    else:
        marks: dict[str, list[str]] = {}
        for other, link_type in found.links:
            if other.mark:
                marks.setdefault(markup.link_name(plan.link_types[link_type]), []).append(str(other.mark))
        parts += [f"{_scalar(name)}: [{', '.join(own)}]" for name, own in marks.items()]
    if found.stale:
        parts.append("stale: true")
    if found.slot != "facts":
        return f"- {{{', '.join(parts)}, text: {_scalar(fragment.text)}}}"
    key = plan.types[ids.type_of(fragment.id)].key
    data = {name: value for name, value in decode_record(fragment.data).items() if value is not None}
    if facts := [f"{_scalar(name)}: {_scalar(value)}" for name, value in data.items() if name not in key]:
        parts.append(f"facts: {{{', '.join(facts)}}}")
    return f"- {{{', '.join(parts)}, source: {_scalar(fragment.source)}, at: {fragment.updated_at[:16]}Z}}"


def _scalar(value: object) -> str:
    if isinstance(value, list | dict):  # as text, since a list such as [3] would read as a citation
        value = encode(value).decode()
    if not isinstance(value, str):
        return rendering.format_value(value)
    return (
        value
        if _is_plain(value)
        else _UNPRINTABLE.sub(lambda one: f"\\u{ord(one[0]):04x}", rendering.quote_text(value))
    )
