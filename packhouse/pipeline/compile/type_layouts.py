"""Works out each type's layout: its columns in a table, where its links lead, and its `pack` settings."""

from collections import defaultdict
from collections.abc import Mapping

from packhouse.config.graph import Entity
from packhouse.packs import markup
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.compile.list_rules import ListRuleCompiler, Targets
from packhouse.pipeline.compile.query_tables import ordering_time
from packhouse.release.plan import Plan, RelationEnd, TypePlan
from packhouse.release.rendering import EntityRenderer, quote_if_needed
from packhouse.release.type_layouts import LinkTarget, TypeLayout

Sides = dict[str, dict[int, list[tuple[RelationEnd, bool]]]]
"""By type and by link type that leaves it: each other end, and whether the type's own row holds the link."""


def compile_layouts(job: CompileJob, kept: Mapping[str, TypeLayout] | None) -> dict[str, TypeLayout]:
    """A rollback or an erasure takes its `pack` settings from `kept`, so that an edit cannot make it fail."""
    plan, config, sides = job.plan, job.workspace.config, _sides(job.plan)
    targets: Targets = {name: _targets(sides, name) for name in plan.types}
    compiler, layouts = ListRuleCompiler(job, targets), {}
    for name, own in plan.types.items():
        settings, renderer = config.entities.get(name) or Entity(), EntityRenderer(plan, own)
        time, columns = ordering_time(job, own), renderer.columns
        notes = {
            columns.index(field): f"{name}.{field}: {text}"
            for field, text in settings.descriptions.items()
            if field in columns and text.strip()
        }
        foreign_keys = {
            link_type ^ 1: tuple(map(columns.index, end.key))
            for link_type, ends in sides[name].items()
            for end, held in ends
            if held and set(end.key) <= set(columns)
        }
        earlier = kept[name].rules if kept and name in kept else {}
        layouts[name] = TypeLayout(
            time=time,
            columns=tuple(map(quote_if_needed, columns)),
            column_tokens=tuple(job.count([f" {quote_if_needed(column)}" for column in (*columns, "updated")])),
            header_tokens=job.count([f"Table {name}:"])[0],
            key_width=renderer.key_width,
            foreign_keys=foreign_keys,
            foreign_cells=tuple(renderer.foreign_cells),
            descriptions=tuple((n, note, job.count([markup.notes([], [note])])[0]) for n, note in notes.items()),
            targets=targets[name],
            owners=tuple(sorted(_owners(sides, name))),
            is_caller=name in config.caller,
            linked_ends=_linked_ends(own, targets, time),
            rules=compiler.rules(name, settings.pack) if kept is None else earlier,
        )
    return layouts


def _sides(plan: Plan) -> Sides:
    sides: Sides = {name: defaultdict(list) for name in plan.types}
    for relation in plan.relations:
        for outward, near, far in ((True, relation.start, relation.end), (False, relation.end, relation.start)):
            own = plan.types[near.type]
            held = relation in plan.own_relations[near.type] and near.key == own.key
            sides[near.type][plan.link_type_id("facts", relation.type, outward)].append((far, held))
    return sides


def _owners(sides: Sides, name: str, without: int = -1) -> frozenset[str]:
    """Finds the type and all that its rows refer to, directly or through others. The first step skips `without`."""
    found, waiting = {name}, [name]
    while waiting:
        link_types = sides[near := waiting.pop()]
        new = {
            end.type
            for link_type in link_types
            if (near, link_type) != (name, without)
            for end, held in link_types[link_type]
            if held
        } - found
        found |= new
        waiting += new
    return frozenset(found)


def _targets(sides: Sides, name: str) -> dict[int, LinkTarget]:
    targets = {}
    for link_type, ends in sorted(sides[name].items()):
        types = tuple(sorted({end.type for end, _ in ends}))
        owners = frozenset[str]().union(*(_owners(sides, other, link_type ^ 1) for other in types))
        targets[link_type] = LinkTarget(types, all(held for _, held in ends), tuple(sorted(owners)))
    return targets


def _linked_ends(plan: TypePlan, targets: Targets, time: str | None) -> tuple[int, ...]:
    """A link row has no name and refers to two things or more. It has a composite key, or else no life of its own."""
    ends = tuple(link_type for link_type, target in targets[plan.name].items() if target.to_one)
    has_own_life = (time and time != plan.updated_at) or plan.own_logs or len(ends) < len(targets[plan.name])
    return ends if len(ends) > 1 and not plan.label and (len(plan.key) > 1 or not has_own_life) else ()
