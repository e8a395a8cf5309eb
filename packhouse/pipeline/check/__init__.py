"""Check: Great Expectations suites decide whether a candidate is published, and whether the live release is well."""

from packhouse.pipeline.check.results import CheckResult, refusal_reasons, warnings_of

__all__ = ["CheckResult", "refusal_reasons", "warnings_of"]
