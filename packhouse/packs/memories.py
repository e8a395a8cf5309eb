"""Adds to a pack what callers have remembered about its anchors."""

import msgspec

from packhouse.core import times
from packhouse.packs.graph_walk import PackItem, PackItems
from packhouse.reader import shared_memories
from packhouse.reader.graph_view import GraphView
from packhouse.reader.journal.journal import JournalLost
from packhouse.reader.open_release import Caller, OpenRelease
from packhouse.reader.shared_memories import StoredMemory
from packhouse.reader.trace_tokens import ShownMemories
from packhouse.release import rendering
from packhouse.release.plan import LIVE
from packhouse.release.rulebook import INFERRED, RuleFragment

MAX_SHOWN = 5
_RANK = 1, -1.0
"""After the anchors' policies, decisions and must-haves, and before their other neighbours."""


def add_memories(release: OpenRelease, caller: Caller, view: GraphView, findings: PackItems) -> None:
    """Add the most important active memories, or in a replay those that the trace names."""
    if not release.journal.entities_with_memories() or not view.graph.plan.budget["evidence"]:
        return
    shown = release.pinned_memories
    if shown is not None:
        chosen = still_readable(release, caller, findings, shown)
    else:
        try:
            found = _about_anchors(release, caller, findings)
        except JournalLost:  # packs outlast an outage of the journal, for its `grace`
            findings.notes.append("The journal is out of reach, so any memories about this are left out.")
            return
        active = [one for one in found if one.today().status == "active" and one.shared_at <= view.at]
        chosen = active[:MAX_SHOWN]
        shown = ShownMemories([one.memory.id for one in chosen], len(active) - len(chosen))
    if chosen:
        findings.memories = shown
        findings.omitted["evidence"] += shown.more
        findings.others += [_item(release, one) for one in chosen]


def still_readable(
    release: OpenRelease, caller: Caller, findings: PackItems, shown: ShownMemories
) -> list[StoredMemory]:
    """List those of a pack's memories that still exist and that the caller may read today, in the pack's order."""
    found = {one.memory.id: one for one in _about_anchors(release, caller, findings)} if shown.ids else {}
    return [found[key] for key in shown.ids if key in found]


def _about_anchors(release: OpenRelease, caller: Caller, findings: PackItems) -> list[StoredMemory]:
    return [
        one
        for anchor in findings.anchors
        if shared_memories.may_have_memories(release, anchor.fragment.id)
        for one in shared_memories.memories_about(release, caller, anchor.fragment.id)
    ]


def _item(release: OpenRelease, stored: StoredMemory) -> PackItem:
    memory, written = stored.memory, times.rfc3339(stored.shared_at)
    fact = rendering.masked(release.manifest.plan, memory.fact)
    entity, author = rendering.quote_if_needed(memory.about or ""), rendering.quote_text(memory.author or "")
    text = f"Unverified memory about {entity}, from {author}: {rendering.quote_text(fact)}"
    text += rendering.citation("memory", written)
    data = msgspec.json.encode({"fact": fact, "about": memory.about, "author": memory.author})
    identifier = f"memory:{memory.id}/{memory.about}"
    fragment = RuleFragment(identifier, text, "memory", LIVE, stored.shared_at, written, data, trust=INFERRED)
    fragment.tokens = release.graph.count([f" {text}\n"])[0]
    return PackItem("evidence", fragment, _RANK, [])
