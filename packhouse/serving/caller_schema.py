"""What a caller can query, search and have decided."""

from packhouse.core.query_schemas import DecisionSchema, FieldSchema, RelationSchema, Schema, TypeSchema
from packhouse.decisions.deciding import rulebook_of
from packhouse.decisions.rule_inputs import RuleContext
from packhouse.reader import Caller
from packhouse.reader.open_release import OpenRelease
from packhouse.reader.query.catalog import Catalog, catalog_of, could_pass
from packhouse.reader.query.table_store import Table, store_of
from packhouse.release.rendering import quote_if_needed, quote_text
from packhouse.release.rulebook import Decision


def schema_for_caller(release: OpenRelease, caller: Caller) -> Schema:
    with release.view(caller, None) as view:
        catalog, tables = catalog_of(view), store_of(view.graph).tables
    plan, rule_context = release.manifest.plan, RuleContext(rulebook_of(release), view, caller.claims)
    return Schema(
        types=[_type(catalog, tables[name]) for name in sorted(catalog.fields)],
        collections=[name for name, guard in plan.collections.items() if could_pass(guard, view.labels)],
        decisions=[
            DecisionSchema(one.name, one.subjects.entity, _inputs(one))
            for one in rule_context.book.decisions.values()
            if rule_context.passes(one.guard) and one.subjects.entity in (None, *catalog.fields)
        ],
        timezone=plan.timezone,
    )


def _type(catalog: Catalog, table: Table) -> TypeSchema:
    stored, usable = table.stored, catalog.fields[table.name]
    fields = [
        FieldSchema(name, field.kind, field.description, field.secret is not None)
        for name, field in stored.fields.items()
        if name in usable
    ]
    relations = [RelationSchema(name, hop.end, hop.many) for name, hop in catalog.relations[table.name].items()]
    return TypeSchema(table.name, fields, relations, stored.description, stored.time if stored.time in usable else None)


def _inputs(decision: Decision) -> list[str]:
    references = (one for rule in decision.rules if rule.when for one in rule.when.references.values())
    return sorted({".".join(one.path) for one in references if one.root == "inputs"})


def as_text(found: Schema) -> str:
    """For a person or a model to read."""

    def meaning(description: str) -> str:
        return f" {quote_text(description)}" if description else ""

    lines = [] if found.types else ["This caller can query no type."]
    for one in found.types:
        lines.append(f"{one.name}{meaning(one.description)}")
        fields = [
            f"{quote_if_needed(field.name)} ({field.kind}{', restricted' * field.restricted})"
            f"{meaning(field.description)}"
            for field in one.fields
        ]
        lines.append(f"  fields: {', '.join(['id', *fields])}")
        if one.time:
            lines.append(f"  time: {quote_if_needed(one.time)}")
        if one.relations:
            relations = (f"{hop.name} (to {'many' if hop.many else 'one'} {hop.to})" for hop in one.relations)
            lines.append(f"  relations: {', '.join(relations)}")
    if found.collections:
        lines.append(f"Collections: {', '.join(found.collections)}")
    for decision in found.decisions:
        inputs = f", inputs: {', '.join(decision.inputs)}" if decision.inputs else ""
        lines.append(f"Decision {decision.name}: about {decision.entity or 'the caller'}{inputs}")
    return "".join(f"{line}\n" for line in [*lines, f"Time zone: {found.timezone}"])
