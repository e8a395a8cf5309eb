"""Trying each rule on values of the kinds that it will meet, so that a mistake stops the build."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import islice, product
from typing import Any

from packhouse.decisions.expressions import Expression, Reference, eager, execute, for_cel, kind_of, unequal_kinds
from packhouse.decisions.facts import descend
from packhouse.decisions.secrecy import check_versions
from packhouse.errors import ConfigError
from packhouse.release.plan import Plan
from packhouse.workspace import decisions
from packhouse.workspace.config import Config
from packhouse.workspace.section import spelled

_NOW = datetime(2024, 1, 1, tzinfo=UTC)
_BY_KIND: dict[str, Any] = {"text": "1", "integer": 1.0, "decimal": 1.0, "boolean": True}
_BY_KIND |= {"date": _NOW, "timestamp": _NOW}
_ANY_VALUE = [1.0, "1", True, ["1"], {"1": "1"}]
_ANY_LIST = [["1"], [1.0], [{}], {"1": "1"}]
_MOST_TRIALS = 5000


def check_rules(config: Config, plan: Plan) -> None:
    check_versions(config)
    for path, rule_set in decisions.rule_sets(config):
        types = decisions.variable_types(config, rule_set)
        for at, expression in decisions.expressions(path, rule_set):
            wanted = "number" if at[-1] == "confidence" else "boolean"
            try:
                _check(config, plan, types, expression, wanted)
            except ValueError as error:
                raise ConfigError(f"{spelled(at)}: {error}") from None


def _check(config: Config, plan: Plan, types: Mapping[str, str], expression: Expression, wanted: str) -> None:
    """It must work with every version of each policy, and with some value of each input and claim."""
    certain: dict[str, list[Any]] = {}
    open_: dict[str, list[Any]] = {}
    for name, reference in expression.references.items():
        if any(other == "null" for one, other in expression.equated if one == name):
            raise ValueError(f"an empty value is a missing one, and equals nothing. Write has({reference})")
        if samples := _samples(config, plan, types, reference):
            certain[name] = samples
        else:
            open_[name] = _ANY_LIST if reference.form == "list" else _ANY_VALUE
    for values in islice(product(*certain.values()), _MOST_TRIALS):
        fixed = dict(zip(certain, values, strict=True))
        for name, kind in unequal_kinds(expression, fixed):
            raise ValueError(
                f"{expression.references[name]} holds {kind_of(fixed[name])} values, so it never equals a {kind} "
                "value. A key is always text: put quotes around it, or convert with string() or double()"
            )
        problems = []
        for guessed in islice(product(*open_.values()), _MOST_TRIALS):
            if not (problem := _trial(expression, fixed | dict(zip(open_, guessed, strict=True)), wanted)):
                break
            problems.append(problem)
        else:
            if len(problems) < _MOST_TRIALS:
                raise ValueError(problems[0])


def _samples(config: Config, plan: Plan, types: Mapping[str, str], reference: Reference) -> list[Any]:
    """None at all where only a request can tell."""
    field, *below = reference.path
    if reference.form == "presence":
        return [True]
    if reference.root == "policy":
        values = [descend(for_cel(policy.value), below) for policy in config.policies if policy.name == field]
        if None in values:
            raise ValueError(f"a version of {field} has no {reference}")
        return list({kind_of(value): value for value in values}.values())
    if reference.root not in types or (kind := plan.types[types[reference.root]].columns[field]) == "nested":
        return []
    if below:
        raise ValueError(f"{reference.root}.{field} holds {kind} values, so there is no {reference}")
    return [_BY_KIND[kind]]


def _trial(expression: Expression, variables: dict[str, Any], wanted: str) -> str | None:
    try:
        value = execute(eager(expression.source), variables, _NOW)
    except TypeError:
        kinds = [f"{ref} is {kind_of(variables[name])}" for name, ref in expression.references.items()]
        return (
            f"an operator is given values that it does not take ({', '.join([*kinds, 'now is time'])}). "
            "Numbers from data are doubles. Convert with double(), int(), string(), timestamp() or duration()"
        )
    except RuntimeError as error:
        if undefined := re.match(r"Undefined variable or function: ('\w+')", str(error)):
            return f"there is no function {undefined[1]} that takes these values"
        if not re.search(r"\b(timestamp|duration|matches) \( _v\d+", expression.source):  # else the sample is at fault
            failed = re.match(r"Function ('\w+')", str(error))
            return f"{failed[1] if failed else 'a function'} cannot read its argument. Durations take h, m and s"
        return None
    except (LookupError, ArithmeticError, ValueError):  # these depend on the values
        return None
    if kind_of(value) != wanted:
        return f"this must give a {wanted}, and gives a {kind_of(value)} value"
    if wanted == "number" and not expression.references and not 0 <= value <= 1:
        return "a confidence is from 0 to 1"
    return None
