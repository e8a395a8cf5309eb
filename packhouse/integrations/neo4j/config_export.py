"""The part of the picture that `packhouse.yml` states: sources, types, policies and decisions."""

from collections.abc import Iterator

from packhouse.decisions.deciding import rulebook_of
from packhouse.integrations.neo4j.elements import Node, Relationship, to_datetime, to_property_value
from packhouse.reader.open_release import OpenRelease


def nodes(release: OpenRelease) -> Iterator[Node]:
    plan, book = release.manifest.plan, rulebook_of(release)
    for name, origin in plan.origins.items():
        yield Node("Source", f"@source:{name}", {"name": name, "trust": origin.trust})
    for name in plan.types:
        yield Node("EntityType", f"@type:{name}", {"name": name})
    for policy in book.policies.values():
        for version in policy.versions:
            stated = version.stated
            own = {"name": stated.name, "version": stated.version, "value": to_property_value(stated.value)}
            own |= {"description": version.description or None, "scope": to_property_value(stated.scope or None)}
            own |= {"effective_from": to_datetime(version.start), "expires_at": to_datetime(version.end)}
            yield Node("PolicyVersion", stated.id, own)
    for name, decision in book.decisions.items():
        rules = [f"{rule.outcome}: {rule.reason}" for rule in decision.rules]
        yield Node(
            "Decision", f"@decision:{name}", {"name": name, "rules": rules, "otherwise": decision.otherwise.outcome}
        )


def links(release: OpenRelease) -> Iterator[Relationship]:
    plan, book = release.manifest.plan, rulebook_of(release)
    for name, origin in plan.origins.items():
        yield from (Relationship("DERIVED_FROM", f"@source:{name}", f"@source:{parent}") for parent in origin.inputs)
    for name in plan.types:
        yield Relationship("DERIVED_FROM", f"@type:{name}", f"@source:{plan.source_of(name)}")
    for policy in book.policies.values():
        earlier: dict[object, str] = {}
        for version in sorted(policy.versions, key=lambda version: version.start):
            stated = version.stated
            yield from (Relationship("CONSTRAINS", stated.id, f"@type:{name}") for name in policy.constrains)
            if (scope := frozenset(stated.scope.items())) in earlier:
                yield Relationship("SUPERSEDES", stated.id, earlier[scope])
            earlier[scope] = stated.id
    for name, decision in book.decisions.items():
        if decision.subjects.entity:
            yield Relationship("DECIDES", f"@decision:{name}", f"@type:{decision.subjects.entity}")
        references = (one for rule in decision.rules if rule.when for one in rule.when.references.values())
        for read in {one.path[0] for one in references if one.root == "policy"}:
            yield from (
                Relationship("READS", f"@decision:{name}", one.stated.id) for one in book.policies[read].versions
            )
