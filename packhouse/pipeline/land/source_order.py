"""Orders the sources by their dependencies, and works out what each sql source needs from its inputs."""

from graphlib import CycleError, TopologicalSorter

import msgspec

from packhouse.config.schema import Config
from packhouse.core.headers import normalise_header
from packhouse.errors import ConfigError
from packhouse.pipeline.land import nested_sources, used_columns


class SourceStep(msgspec.Struct):
    """What one source depends on, and what the sources that read it need from it."""

    inputs: list[str] = []
    volatile: bool = False
    """Whether the content can change without any sign, so that it must be read at every build."""
    passed_keys: list[str] = []
    hide_values: bool = msgspec.field(default=False, name="discreet")
    """Whether messages must quote no value. A cached plan stores it as `discreet`."""
    columns: used_columns.Columns = None
    kept: dict[str, str] = {}
    """Of a nested source: the parent's columns to copy, each with its name here."""


class LandPlan(msgspec.Struct, frozen=True):
    """The sources in landing order, with a hash of the settings that produced it."""

    recipe: str
    steps: dict[str, SourceStep]


def order_sources(config: Config, columns: dict[str, used_columns.Columns]) -> dict[str, SourceStep]:
    """Return the sources in dependency order. `columns` are those that the workspace uses outside queries."""
    steps, columns = _ordered(config), dict(columns)
    read_by_queries = {source for step in steps.values() for source in step.inputs}
    for name in reversed(steps):
        source = config.sources[name]
        if columns[name] == [] and name not in read_by_queries:
            columns[name] = None  # nothing maps it yet, so it lands whole to be looked at
        read = used_columns.used_by_query(source.sql, columns[name]) if source.sql else []
        if source.nested:
            read = sorted(map(normalise_header, [source.nested_column, *steps[name].kept]))
        for parent in steps[name].inputs:
            columns[parent] = used_columns.union(columns[parent], read)
        if not (source.sql or source.journal):  # the lineage of these goes by their whole list of columns
            steps[name].columns = columns[name]
    return steps


def _ordered(config: Config) -> dict[str, SourceStep]:
    steps = {name: SourceStep(volatile=not one.location) for name, one in config.sources.items()}
    steps |= {name: SourceStep([source.parent]) for name, source in config.sources.items() if source.parent}
    queries = {}
    if any(source.sql for source in config.sources.values()):
        from packhouse.pipeline.land.sql_analysis import Query  # the SQL parser is slow to load

        queries = {name: Query(name, source.sql) for name, source in config.sources.items() if source.sql}
    for name, query in queries.items():
        steps[name] = SourceStep(query.inputs(list(config.sources)), query.volatile)
    try:
        order = list(TopologicalSorter({name: step.inputs for name, step in steps.items()}).static_order())
    except CycleError as error:
        circle = error.args[1][::-1]
        raise ConfigError(
            f"sources.{circle[0]}.{config.sources[circle[0]].origin}: sources read each other in a circle: "
            f"{' → '.join(circle)}. Have one of them read a file or a table."
        ) from None

    restricted = {entity.source for entity in config.entities.values() if entity.restricted}
    for name in order:
        if parent := config.sources[name].parent:
            steps[name].kept = nested_sources.kept_columns(config, name, steps[parent].kept.values())
    for name in reversed(order):
        keys = {normalise_header(use.column) for use in config.uses(name) if use.role == "key"}
        keys.update(steps[name].passed_keys)
        passed = {normalise_header(column) for column, own in steps[name].kept.items() if normalise_header(own) in keys}
        passed |= queries[name].origins(keys) if name in queries else set()
        for source in steps[name].inputs:
            steps[source].passed_keys = sorted(passed.union(steps[source].passed_keys))
            steps[source].hide_values |= name in restricted or steps[name].hide_values
    for name in order:
        steps[name].hide_values |= any(
            source in restricted or steps[source].hide_values for source in steps[name].inputs
        )
    return {name: steps[name] for name in order}
