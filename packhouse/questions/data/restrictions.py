"""A question's conditions, each on its own type, and how they become the `where` of a query on any one type."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from packhouse.core.query_schemas import Condition
from packhouse.questions.data.context import Context, NotUnderstoodError
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.schema_words import Route

_OPPOSITES = {"=": "!=", "<": ">=", "<=": ">", ">": "<=", ">=": "<", "present": "missing", "missing": "present"}


class Restriction(NamedTuple):
    phrase: Phrase
    type: str
    tests: tuple[Condition, ...] = ()
    """With paths from `type`. With none, it only asks that there is such a neighbour."""
    negated: bool = False
    apart: bool = False
    """Whether another neighbour may meet it than the one that meets the rest, as in "both tea and coffee"."""

    @property
    def values(self) -> list[Any]:
        test = self.tests[0] if self.tests else None
        return [] if test is None or test.op not in ("=", "in") else test.value if test.op == "in" else [test.value]

    @property
    def pins(self) -> bool:
        """Tell whether it names the very entities that are meant."""
        return bool(self.values) and self.tests[0].field == "id" and not self.negated


def one_of(field: str, values: Sequence[Any]) -> Condition:
    return Condition(field, "in", list(values)) if len(values) > 1 else Condition(field, "=", values[0])


def where(context: Context, root: str, restrictions: Sequence[Restriction]) -> list[Condition]:
    routed = [(context.route(root, one.type, one.phrase), one) for one in restrictions]
    return _conditions(context, sorted(routed, key=lambda pair: pair[1].phrase.start))


def _conditions(context: Context, routed: list[tuple[Route, Restriction]]) -> list[Condition]:
    """Conditions that lie along the same relation to many must hold of the same neighbour."""
    found: list[Condition] = []
    nested: dict[tuple[str, int], list[tuple[Route, Restriction]]] = defaultdict(list)
    absent: set[tuple[str, int]] = set()
    clause = 0
    for place, (route, one) in enumerate(routed):
        if not route.fans_out:
            found += _direct(route, one)
            continue
        length = [hop.many for hop in route.hops].index(True) + 1
        # "orders that are not delivered" negates the value, and "who never bought tea" the whole link.
        earlier = (other for other in context.every("type") if other.start < one.phrase.start and not other.is_verb)
        is_absent = one.negated and not (one.tests and any(other.term.type == one.type for other in earlier))
        is_absent |= one.negated and one.phrase.kind == "window"
        clause += is_absent and not context.is_chinese
        key = ".".join(route.steps[:length]), -1 - place if one.apart else clause
        if is_absent:
            absent.add(key)
        rest = Route(route.steps[length:], route.hops[length:])
        nested[key].append((rest, one._replace(negated=one.negated and not is_absent, apart=False)))
    for key, members in nested.items():
        path, inner = key[0], _conditions(context, members)
        if key not in absent and len(inner) == 1 and inner[0].op not in ("none", "missing"):
            only = inner[0]
            found.append(Condition(f"{path}.{only.field}", only.op, only.value, only.where))
        else:
            found.append(Condition(path, "none" if key in absent else "some", where=inner))
    return [one for place, one in enumerate(found) if one not in found[:place]]


def _direct(route: Route, one: Restriction) -> list[Condition]:
    if not one.tests:
        if one.negated and not route.steps:
            raise NotUnderstoodError(one.phrase.text)
        return [Condition(route.to("id"), "missing")] if one.negated else []
    tests = list(one.tests)
    if one.negated:
        first = tests[0]
        if len(tests) > 1 or first.op not in (*_OPPOSITES, "in"):
            raise NotUnderstoodError(f"not {one.phrase.text}")
        tests = [Condition(first.field, "!=", value) for value in one.values]
        tests = tests or [Condition(first.field, _OPPOSITES[first.op], first.value)]
    if route.steps and any(isinstance(test.value, dict) for test in tests):
        return [Condition(".".join(route.steps), "some", where=tests)]
    return [Condition(route.to(test.field), test.op, test.value, test.where) for test in tests]
