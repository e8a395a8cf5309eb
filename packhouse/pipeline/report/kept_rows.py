"""Finds the rows that a rollback leaves as they are today, because their access has changed since."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress

from packhouse.core.files import load_cached
from packhouse.core.state_paths import StatePaths
from packhouse.errors import PackhouseError
from packhouse.pipeline.check import results
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.check.results import CheckResult, FailingRows, ReleaseChecks
from packhouse.pipeline.check.validation import MAX_KEYS
from packhouse.pipeline.model.warehouse import Connection
from packhouse.pipeline.report import release_profile
from packhouse.pipeline.report.release_profile import KeptRows
from packhouse.release.manifest import Pointer
from packhouse.release.plan import Plan


def find(warehouse: Connection, plan: Plan, state: StatePaths, base: Pointer | None) -> KeptRows:
    """Return the candidate's kept rows, with the checks that they failed in the last build."""
    query = "select distinct kind, id from access_changes, inputs.build where changed_at > restore_to order by all"
    if not (base and (rows := warehouse.execute(query).fetchall())):
        return KeptRows()
    redactor = Redactor(plan).for_own_rows()
    entities, documents = ([name for kind, name in rows if kind == wanted] for wanted in ("entity", "document"))
    return KeptRows(
        dict(Counter(kind for kind, _ in rows)),
        list(dict.fromkeys(map(redactor.key, [*entities, *documents][:MAX_KEYS]))),
        list(_warnings(_last_results(state, base), plan, set(entities), redactor)),
    )


def _last_results(state: StatePaths, base: Pointer) -> list[CheckResult]:
    """Return the last build's results. If its release is deleted, return what the newest release kept of them."""
    for path in sorted(state.releases.glob(f"r*/{results.FILE}"), reverse=True):
        if path.parent.name <= base.newest and (findings := load_cached(path, ReleaseChecks)):
            return findings.results
    with suppress(PackhouseError):  # a damaged release must not prevent a rollback
        return release_profile.read(state.releases / base.newest).kept.warnings
    return []


def _warnings(
    earlier: list[CheckResult], plan: Plan, entities: Collection[str], redactor: Redactor
) -> Iterator[CheckResult]:
    """Yield each earlier failure that names some of `entities`, narrowed to those."""
    for result in earlier:
        if result.suite.startswith("expectations/") or result.suite in ("fields", "references"):
            problem = f"Rows that keep today's values failed this check in the last build: {result.description}"
            places: dict[tuple[str, str], list[str]] = {}
            for one in result.failing_rows:
                # A suite on a source gives a row's key without its type.
                types = [name for name, shape in plan.types.items() if shape.source == one.source]
                named = (name for key in one.keys for name in (key, *(f"{type_}:{key}" for type_ in types)))
                if found := [redactor.key(name) for name in named if name in entities]:
                    places.setdefault((one.source, one.column), []).extend(found)
            if rows := [FailingRows(problem, *place, list(dict.fromkeys(keys))) for place, keys in places.items()]:
                keys = list(dict.fromkeys(key for one in rows for key in one.keys))
                yield CheckResult(
                    result.suite, result.description, False, [problem], keys, len(entities), result.failure, rows
                )
