"""Turning the items that were found into a finished pack."""

from packhouse.decisions.deciding import rulebook_of
from packhouse.decisions.rule_inputs import RuleContext
from packhouse.packs import trust_filter
from packhouse.packs.definitions import add_definitions
from packhouse.packs.graph_walk import PackItems, walk
from packhouse.packs.memories import add_memories
from packhouse.packs.pack import NO_PREAMBLE, AssembledPack, Preamble, Status
from packhouse.packs.prompt_blocks import identity_block
from packhouse.packs.rule_results import add_rule_results
from packhouse.reader.graph_view import GraphView
from packhouse.reader.open_release import Caller, OpenRelease


def entity_pack(
    release: OpenRelease,
    caller: Caller,
    entity: str,
    *,
    budget: int | None = None,
    as_of: str | None = None,
    audience: str | None = None,
    identity: bool = False,
) -> AssembledPack:
    """The pack of the entity with this id. It leaves no trace."""
    with release.view(caller, as_of) as view:
        items = walk(view, [view.require(entity)])
        return assemble_pack(release, caller, view, items, budget, audience=audience, identity=identity)


def assemble_pack(
    release: OpenRelease,
    caller: Caller,
    view: GraphView,
    items: PackItems,
    budget: int | None,
    status: Status = "ok",
    *,
    audience: str | None = None,
    identity: bool = False,
    form: type[AssembledPack] = AssembledPack,
) -> AssembledPack:
    """Adds definitions, policies, decisions and memories, and fits it all to the budget. Every pack ends here."""
    rule_context, preamble = RuleContext(rulebook_of(release), view, caller.claims), NO_PREAMBLE
    add_definitions(release, view, items)
    add_rule_results(rule_context, items)
    if form is AssembledPack:
        add_memories(release, caller, view, items)
    if audience:
        trust_filter.drop_untrusted(rule_context.book, release.manifest, items, audience)
    if identity:
        preamble = Preamble(text := identity_block(rule_context), release.graph.count([text])[0])
    return form(rule_context, items, budget, status, preamble)
