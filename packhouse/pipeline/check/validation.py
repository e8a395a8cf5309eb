"""Runs suites on tables with Great Expectations."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from packhouse.core.access_rules import HIDDEN
from packhouse.core.templates import fill, placeholders
from packhouse.errors import ConfigError, suggest
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.check.results import CheckResult, FailingRows
from packhouse.pipeline.check.suites import Expectation, Suite

if TYPE_CHECKING:
    import pandas as pd

MAX_PROBLEMS = 20
MAX_KEYS = 1000


class Frame(NamedTuple):
    """A pandas table for a suite to check."""

    rows: "pd.DataFrame"
    restricted: Collection[str] = ()
    """The columns whose values must not appear in a message."""
    key: Sequence[str] = ()
    """For a source: the columns that identify a row."""


def validate(
    suites: Sequence[Suite], frame_of: Callable[[Suite], Frame | None], redactor: Redactor, page: Path | None = None
) -> list[CheckResult]:
    """Run each suite for which `frame_of` returns a table, and write the Data Docs to a file named after `page`."""
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    from packhouse.pipeline.check import data_docs

    logging.getLogger(ProgressBarsConfig.__module__).setLevel(logging.WARNING)  # it announces a temporary folder
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    batches = context.data_sources.add_pandas("packhouse").add_dataframe_asset("frame")
    whole = batches.add_batch_definition_whole_dataframe("whole")
    results: list[CheckResult] = []
    outcomes = []
    for suite in suites:
        if (frame := frame_of(suite)) is None:
            continue
        batch, first = None, len(results)
        for stated in suite.expectations:
            expectation = _expectation(suite, stated, frame)
            # No row of an empty table can fail, such as the weights of a workspace with no `causes`. Its size can.
            if frame.rows.empty and suite.table and not stated.type.startswith("expect_table_"):
                results.append(CheckResult(suite.name, _title(stated), stated.severity == "critical", []))
                continue
            batch = batch or whole.get_batch({"dataframe": frame.rows})
            outcome = batch.validate(expectation, result_format="COMPLETE")
            results.append(result := _result(suite, stated, frame, outcome, redactor))
            outcomes.append(data_docs.Outcome(suite.source or suite.table, result, outcome))
        for result in results[first:]:
            result.table = suite.table
    if page:
        name = data_docs.write(page, outcomes)
        for result in results:
            result.data_docs = name
    return results


def _title(stated: Expectation) -> str:
    return stated.description or f"{stated.type}({', '.join(_columns(stated))})"


def _columns(stated: Expectation) -> list[str]:
    named = [stated.kwargs[name] for name in ("column", "column_A", "column_B") if name in stated.kwargs]
    return [str(column) for column in (*named, *stated.kwargs.get("column_list", ()))]


def _expectation(suite: Suite, stated: Expectation, frame: Frame) -> Any:
    from great_expectations.exceptions import GreatExpectationsError
    from great_expectations.expectations import registry
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    if stated.type not in (types := registry.list_registered_expectation_implementations()):
        raise ConfigError(f"{suite.name}: there is no expectation {stated.type!r}. {suggest(stated.type, types)}")
    looked_for = [] if stated.type == "expect_column_to_exist" else _columns(stated)
    for column in (*looked_for, *placeholders(stated.message), *filter(None, [stated.keys])):
        if column not in frame.rows.columns:
            hint = suggest(column, frame.rows.columns)
            raise ConfigError(f"{suite.name}: {suite.table or suite.source} has no column {column!r}. {hint}")
    try:
        given = {"type": stated.type, "kwargs": stated.kwargs, "severity": stated.severity}
        return ExpectationConfiguration(**given, description=stated.description or None).to_domain_obj()
    except (GreatExpectationsError, ValueError, TypeError) as error:
        raise ConfigError(f"{suite.name}: the kwargs of {stated.type} are wrong: {error.__cause__ or error}") from None


def _result(suite: Suite, stated: Expectation, frame: Frame, outcome: Any, redactor: Redactor) -> CheckResult:
    result = CheckResult(suite.name, _title(stated), stated.severity == "critical", [], rows=max(len(frame.rows), 1))
    if outcome.success:  # which, with `mostly`, some failing rows allow
        return result
    result.failure = stated.failure
    failing = outcome.result.get("unexpected_index_list") or []
    records = frame.rows.loc[failing[:MAX_KEYS]].to_dict("records")
    rows = [_shown(row, frame, redactor.for_row(suite.table, row)) for row in records]
    if stated.message and rows:
        problems = [fill(stated.message, row) for row in rows[:MAX_PROBLEMS]]
        rest = f"{len(failing) - MAX_PROBLEMS:,} more rows fail in the same way ({suite.name})."
    else:
        found = f"{len(failing):,} of {len(frame.rows):,} rows fail it" if rows else "It does not hold"
        if not outcome.result:  # the library's own message may quote a value
            found = "It could not be computed. Check that its kwargs fit the column's type"
        problems, rest = [], f"{suite.table or suite.source}: {result.description.rstrip('.')}. {found} ({suite.name})."
    problems += [rest] * (max(len(rows), 1) - len(problems))
    result.problems = list(dict.fromkeys(problems))
    keys: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for problem, row in zip(problems, rows, strict=False):
        keys[problem, *_source_and_column(suite, stated, row)] += _keys(
            stated, frame, row, redactor.for_row(suite.table, row)
        )
    result.failing_rows = [FailingRows(*place, list(dict.fromkeys(found))) for place, found in keys.items()]
    result.keys = list(dict.fromkeys(key for one in result.failing_rows for key in one.keys))
    return result


def _source_and_column(suite: Suite, stated: Expectation, row: Mapping[str, Any]) -> tuple[str, str]:
    """Return where a failing row's data comes from, as far as its table says."""
    if suite.source:
        return suite.source, ", ".join(_columns(stated))
    source, column = row.get("source"), row.get("field", row.get("key_columns"))
    return source if isinstance(source, str) else "", column if isinstance(column, str) else ""


def _keys(stated: Expectation, frame: Frame, row: Mapping[str, Any], redactor: Redactor) -> list[str]:
    if stated.keys and not isinstance(keys := row[stated.keys], str) and isinstance(keys, Collection):
        return [redactor.key(str(key)) for key in keys]
    columns = [stated.keys] if stated.keys else frame.key
    return ["|".join(str(row[column]) for column in columns)] if columns else []


def _shown(row: Mapping[Any, Any], frame: Frame, redactor: Redactor) -> dict[str, Any]:
    shown = {**row, **dict.fromkeys(frame.restricted, HIDDEN)}
    return shown | {"examples": redactor.examples(str(shown["examples"]))} if "examples" in shown else shown
