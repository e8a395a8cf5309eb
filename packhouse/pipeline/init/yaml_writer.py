"""A draft as commented YAML."""

import re
import textwrap
from collections.abc import Iterator

from packhouse.pipeline.init.draft_types import Draft, DraftEntry

ROLE = "staff"
_WIDTH = 116
_NOT_TEXT = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
SECTIONS = {
    "sources": "Where the rows are. A path starts at this folder.",
    "entities": "The things that get a pack. A `restricted` field seemed personal, and shows as *** to other callers.",
    "relations": "The edges that a pack follows. Agents read each `type`, so rename any that is unclear.",
    "events": "What happened to an entity, and when. Add `causes` to learn what usually follows what.",
    "documents": "Text that packs cite and searches find.",
}


def render(draft: Draft, name: str, timezone: str | None) -> str:
    has_doubts = any(entry.doubts for section in SECTIONS for entry in getattr(draft, section))
    advice = "Read each line marked CHECK" if has_doubts else "Read it through"
    lines = [
        f"# Drafted by `packhouse init`. {advice}, and then run `packhouse build`.",
        f"name: {_flow(name)}",
        f"timezone: {_flow(timezone or 'UTC')}  # of times that carry no offset",
        "",
        "# Nobody sees anything without this claim in their token. A type or collection can state its own `access`.",
        "access:",
        f'  default: {{any: ["roles:{ROLE}"]}}',
    ]
    if draft.callers:
        lines += [
            "",
            '# Who "my" and "me" are: the claim in a token that holds the key. It grants no access by itself.',
            "# To let people see their own rows, give their type, and each type that has their key, a rule such as:",
            f"#   access: {_flow(_own_rows_rule(draft))}",
            f"caller: {_flow(draft.callers)}",
        ]
    for section, purpose in SECTIONS.items():
        if entries := getattr(draft, section):
            lines += ["", f"# {purpose}", f"{'' if any(entry.is_used for entry in entries) else '# '}{section}:"]
            lines += [line for entry in entries for line in _entry(section, entry)]
    if draft.mask:
        lines += ["", "# Some free text holds such values.", "mask: [phone, email, national_id]"]
    if draft.documents:
        lines += ["", "# A first build downloads a model and embeds every passage. For keywords alone:"]
        lines.append("# embedding: none")
    return "\n".join(lines) + "\n"


def _own_rows_rule(draft: Draft) -> dict[str, list[str]]:
    name, claim = next(iter(draft.callers.items()))
    key = next((entry.settings["key"] for entry in draft.entities if entry.name == name and entry.settings), claim)
    return {"any": [f"roles:{ROLE}", f"{claim}:{{{key}}}"]}


def printable(text: str) -> str:
    """Names from the data must neither end a comment nor drive a terminal."""
    return "".join(c if c.isprintable() else f"\\u{ord(c):04x}" if ord(c) < 2**16 else f"\\U{ord(c):08x}" for c in text)


def _entry(section: str, entry: DraftEntry) -> Iterator[str]:
    for doubt in entry.doubts:
        wrapped = textwrap.wrap(f"CHECK: {printable(doubt)}", _WIDTH, break_long_words=False, break_on_hyphens=False)
        yield from (f"  # {line}" for line in wrapped)
    if entry.settings is None:
        return
    if section == "relations":
        lines = [f"- {_flow(entry.settings)}"]
    elif section == "sources" or not entry.settings:
        lines = [f"{_flow(entry.name)}: {_flow(entry.settings)}"]
    else:
        lines = [f"{_flow(entry.name)}:"]
        for key, value in entry.settings.items():
            if key in ("restricted", "columns", "descriptions"):
                lines.append(f"  {key}:")
                for name, item in value.items():
                    remark = "  # looks public" if key == "restricted" and name in entry.public else ""
                    lines.append(f"    {_flow(name)}: {_flow(item)}{remark}")
            else:
                lines.append(f"  {key}: {_flow(value)}")
    yield from (f"  {'' if entry.active else '# '}{line}" for line in lines)


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, bool | int):
        return str(value).lower()
    text = str(value)
    if re.fullmatch(r"[^\W\d_][\w./-]*", text) and text.lower() not in _NOT_TEXT:
        return text
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'
