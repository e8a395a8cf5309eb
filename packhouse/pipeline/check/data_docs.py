"""Renders Great Expectations' Data Docs page, with counts but no data values."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packhouse.core import files, times

_COUNTS = ("element_count", "unexpected_count", "unexpected_percent")
# The page asks several other hosts for scripts, styles and a logo. It may ask none, so it gets a plain style instead.
_HEAD = """<head><meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
_STYLE = Path(__file__).with_name("datadocs.css")


def write(page: Path, outcomes: Sequence[Any]) -> None:
    """Write the results of the suites to the HTML file `page`."""
    import great_expectations as gx
    from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult, RunIdentifier
    from great_expectations.render.renderer import ValidationResultsPageRenderer
    from great_expectations.render.view import DefaultJinjaPageView

    counted = [
        ExpectationValidationResult(
            success=outcome.success,
            expectation_config=outcome.expectation_config,
            result={name: outcome.result[name] for name in _COUNTS if name in outcome.result},
        )
        for outcome in outcomes
    ]
    passed = sum(bool(outcome.success) for outcome in outcomes)
    validation = ExpectationSuiteValidationResult(
        success=passed == len(counted),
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
    files.write_atomically(page, html)
