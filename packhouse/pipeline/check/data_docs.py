"""Renders Great Expectations' Data Docs page, with counts but no data values."""

import copy
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from packhouse.core import files, times
from packhouse.pipeline.check.results import CheckResult

_COUNTS = ("element_count", "unexpected_count", "unexpected_percent")
# The page asks several other hosts for scripts, styles and a logo. It may ask none, so it gets a plain style instead.
_HEAD = """<head><meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
_STYLE = Path(__file__).with_name("datadocs.css")


class Outcome(NamedTuple):
    """One expectation that was run."""

    checked: str
    """The source or the quality table."""
    result: CheckResult
    validation: Any
    """Great Expectations' own result."""


def write(page: Path, outcomes: Sequence[Outcome]) -> str:
    """Write the page beside `page`, under a name that only these results have, and return that name."""
    import great_expectations as gx
    from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult, RunIdentifier
    from great_expectations.render.renderer import ValidationResultsPageRenderer
    from great_expectations.render.view import DefaultJinjaPageView

    counted = [
        ExpectationValidationResult(
            success=outcome.validation.success,
            expectation_config=_described(outcome),
            result=_counts(outcome.validation.result),
        )
        for outcome in outcomes
    ]
    passed = sum(not outcome.result.problems for outcome in outcomes)
    validation = ExpectationSuiteValidationResult(
        success=not any(outcome.result.stops and outcome.result.problems for outcome in outcomes),
        results=counted,
        suite_name=page.stem,
        statistics={
            "evaluated_expectations": len(counted),
            "successful_expectations": passed,
            "unsuccessful_expectations": len(counted) - passed,
            "success_percent": 100 * passed / len(counted) if counted else None,
        },
        meta={
            "great_expectations_version": gx.__version__,
            "expectation_suite_name": page.stem,
            "run_id": RunIdentifier(run_name="packhouse", run_time=times.to_datetime(times.now())),
        },
    )
    html = DefaultJinjaPageView().render(ValidationResultsPageRenderer().render(validation), show_how_to_buttons=False)
    html = html.replace("<head>", _HEAD, 1).replace("</head>", f"<style>{_STYLE.read_text()}</style></head>", 1)
    name = f"{page.stem}-{files.digest(*(repr(outcome.result) for outcome in outcomes))[:16]}"
    page.parent.mkdir(parents=True, exist_ok=True)
    files.write_atomically(page.with_stem(name), html)
    return name


def _counts(result: dict[str, Any]) -> dict[str, Any]:
    """Return a result's row counts. The page needs all three, and an expectation on a whole column has only some."""
    return {name: result[name] for name in _COUNTS} if all(result.get(name) is not None for name in _COUNTS) else {}


def _described(outcome: Outcome) -> Any:
    """Return the expectation with a description, which the page prints instead of kwargs such as `value_set`."""
    result, described = outcome.result, copy.copy(outcome.validation.expectation_config)
    text = f"{outcome.checked}: {result.description}"
    if result.problems:
        sources = ", ".join(dict.fromkeys(one.source for one in result.failing_rows if one.source))
        text += f" {'Fails' if result.stops else 'Only warns'}{f' for {sources}' if sources else ''}."
    described.description = escape(text, quote=False)
    return described
