"""The check stage: runs Great Expectations suites on a candidate before it is published, and on the live release."""

from packhouse.pipeline.check.results import CheckResult, refusal_reasons, warnings_of

__all__ = ["CheckResult", "refusal_reasons", "warnings_of"]
