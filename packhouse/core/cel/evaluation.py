"""Evaluates a CEL expression.

A missing or hidden value makes the expression fail, unless the result does not depend on it, as in `true || x`. So a
caller who sees less data gets either the same result or none.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any

import msgspec

from packhouse.core.cel.expressions import Expression, Macro, Reference
from packhouse.core.cel.syntax import LIST, MAP, Call, Constant, Name, Node, Select
from packhouse.core.cel.values import EvaluationError, TypeName, apply, kind_of

log = logging.getLogger(__name__)
Scope = Mapping[Reference | str, Any]
"""The values of the references that are available, of `now`, and of the macros' variables."""
_NULL = Constant(None)


class Failure(msgspec.Struct, frozen=True):
    """The result of an expression that could not be evaluated."""

    missing: list[Reference]
    """The references that were missing or hidden. Empty if the cause was a value of the wrong type."""


def evaluate(expression: Expression, look_up: Callable[[Reference], Any], now: datetime) -> Any:
    """Return the expression's value, or a `Failure`. `look_up` returns None for a value that is missing or hidden."""
    try:
        tree, references = expression.resolved
    except ValueError as error:  # an earlier version built the release, and had other limits
        log.error("The stored rule %r cannot be read: %s. Change it and build again.", expression.source, error)
        return Failure([])
    scope: dict[Reference | str, Any] = {one: value for one in references if (value := look_up(one)) is not None}
    scope["now"] = now
    try:
        return value_of(tree, scope)
    except EvaluationError:
        return Failure([reference for reference in references if reference not in scope])


def value_of(node: Node, scope: Scope) -> Any:
    """Evaluate one node of the syntax tree. Raises EvaluationError."""
    if type(node) is Reference:
        if (value := scope.get(node)) is None:
            raise EvaluationError("a value is not available")
        return value
    if type(node) is Constant:
        return node.value
    if type(node) is Call:
        return _call(node, scope)
    if type(node) is Name:
        return scope[node.name] if node.name in scope else TypeName(node.name)
    if type(node) is Select:
        return apply("_[_]", [value_of(node.operand, scope), node.field])
    assert isinstance(node, Macro)
    return _macro(node, scope)


def _call(call: Call, scope: Scope) -> Any:
    function, arguments = call.function, call.arguments
    if function in ("_&&_", "_||_"):
        return _any_is(function == "_||_", ((argument, scope) for argument in arguments))
    if function == "_?_:_":
        return value_of(arguments[1 if _boolean(arguments[0], scope) else 2], scope)
    if function == "has" and isinstance(select := arguments[0], Select):
        if not isinstance(fields := value_of(select.operand, scope), dict):
            raise EvaluationError("only a map has fields")
        return fields.get(select.field, "") != ""
    values = [value_of(argument, scope) for argument in arguments]
    if function == LIST:
        return values
    if function == MAP:
        return _map(values[::2], values[1::2])
    if function in ("_==_", "_!=_") and _NULL in arguments:
        return (values[0] is values[1]) == (function == "_==_")
    return apply(function, values, call.is_method)


def _map(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    if any(kind_of(key) not in ("text", "number", "boolean") for key in keys) or len(set(keys)) < len(keys):
        raise EvaluationError("a map's keys are distinct texts, numbers or booleans")
    return dict(zip(keys, values, strict=True))


def _boolean(node: Node, scope: Scope) -> bool:
    if not isinstance(value := value_of(node, scope), bool):
        raise EvaluationError("a condition must give a boolean")
    return value


def _any_is(decisive: bool, conditions: Iterable[tuple[Node, Scope]]) -> bool:
    """Evaluate `or` if `decisive` is true, and else `and`. One decisive condition overrides any that fail."""
    has_failed = False
    for node, scope in conditions:
        try:
            if _boolean(node, scope) is decisive:
                return decisive
        except EvaluationError:
            has_failed = True
    if has_failed:
        raise EvaluationError("a condition could not be evaluated")
    return not decisive


def _macro(macro: Macro, scope: Scope) -> Any:
    if not isinstance(items := value_of(macro.items, scope), list | dict):
        raise EvaluationError(f"{macro.name} needs a list or a map")
    scopes: Iterable[Scope] = ({**scope, macro.variable: item} for item in items)
    if macro.name in ("all", "exists"):
        return _any_is(macro.name == "exists", ((macro.bodies[0], inner) for inner in scopes))
    if macro.name != "map" or len(macro.bodies) == 2:
        scopes = (inner for inner in scopes if _boolean(macro.bodies[0], inner))
    if macro.name == "map":
        return [value_of(macro.bodies[-1], inner) for inner in scopes]
    matching = [inner[macro.variable] for inner in scopes]
    return matching if macro.name == "filter" else len(matching) == 1
