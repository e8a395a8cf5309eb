"""Checks each rule's types with the CEL project's own checker, so that a mistake stops the build."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice, product
from typing import Any

from cel_expr_python import cel

from packhouse.config import decisions
from packhouse.config.field_types import format_key_path
from packhouse.config.schema import Config
from packhouse.core.cel.evaluation import value_of
from packhouse.core.cel.expressions import TYPE_NAMES, Expression, Macro, Reference
from packhouse.core.cel.syntax import LIST, MAP, Call, Constant, Name, Node, Select, first_problem
from packhouse.core.cel.values import KIND_OF_CEL_TYPE, EvaluationError, apply, cel_type_of, kind_of, to_rule_value
from packhouse.decisions.rule_inputs import nested_value
from packhouse.errors import ConfigError
from packhouse.pipeline.compile.policy_visibility import check_hidden_versions
from packhouse.release.plan import Plan

_COLUMN_TYPES = {
    "text": cel.Type.STRING,
    "integer": cel.Type.DOUBLE,
    "decimal": cel.Type.DOUBLE,
    "boolean": cel.Type.BOOL,
    "date": cel.Type.TIMESTAMP,
    "timestamp": cel.Type.TIMESTAMP,
}
_PLACEHOLDERS = {"number": "0.0", "text": "''", "bytes": "b''", "boolean": "true", "null": "null"}
_PRECEDENCE = {
    symbol: level
    for level, symbols in enumerate(["?_:", "||", "&&", "== != < <= > >= in", "+ -", "* / %"])
    for symbol in symbols.split()
}
_UNARY, _MEMBER = 6, 7
_MAX_COMBINATIONS = 64
_PERMISSIONS = {"allow", "allowed", "approve", "approved", "grant", "granted", "permit", "permitted"}


def check_rules(config: Config, plan: Plan) -> None:
    check_hidden_versions(config)
    for name, decision in config.decisions.items():
        if decision.unknown.lower() in _PERMISSIONS:
            raise ConfigError(
                f"decisions.{name}.unknown: with {decision.unknown!r}, a caller who sees less would be allowed more. "
                "Use an outcome such as `escalate`, and test for an empty field with has()."
            )
    for path, rule_set in decisions.rule_sets(config):
        entity_types = decisions.variable_types(config, rule_set)
        for at, expression in decisions.expressions(path, rule_set):
            try:
                types = {one: _types_of(config, plan, entity_types, one) for one in expression.references.values()}
                _check(expression, types, "number" if at[-1] == "confidence" else "boolean")
            except ValueError as error:
                raise ConfigError(f"{format_key_path(at)}: {error}") from None


def check_condition(expression: Expression, columns: Mapping[str, str]) -> None:
    """Checks a condition on one row, given the kinds of its columns. Raises ValueError."""
    types = {}
    for reference in expression.resolved[1]:
        kind = "boolean" if reference.form == "presence" else columns[reference.path[0]]
        types[reference] = [_COLUMN_TYPES.get(kind, cel.Type.DYN)]
    _check(expression, types, "boolean")


def _types_of(config: Config, plan: Plan, entity_types: Mapping[str, str], reference: Reference) -> list[cel.Type]:
    """One type, or one for each kind of value that a policy's versions hold. Only a request tells those of inputs."""
    field, *below = reference.path
    if reference.form == "presence":
        return [cel.Type.BOOL]
    if reference.root == "policy":
        values = [
            nested_value(to_rule_value(policy.value), below) for policy in config.policies if policy.name == field
        ]
        if None in values:
            raise ValueError(f"a version of {field} has no {reference}")
        return _distinct_types(values)
    kind = plan.types[entity_types[reference.root]].columns[field] if reference.root in entity_types else "nested"
    if below and kind != "nested":
        raise ValueError(f"{reference.root}.{field} holds {kind} values, so there is no {reference}")
    return [_COLUMN_TYPES.get(kind, cel.Type.DYN)]


def _distinct_types(values: list[Any]) -> list[cel.Type]:
    return list({found.name(): found for found in map(_type_of_value, values)}.values())


def _type_of_value(value: Any) -> cel.Type:
    if not isinstance(value, list | dict):
        return getattr(cel.Type, cel_type_of(value).upper(), cel.Type.DYN)
    inner = _distinct_types(list(value.values()) if isinstance(value, dict) else value)
    item = inner[0] if len(inner) == 1 else cel.Type.DYN
    return cel.Type.Map(cel.Type.STRING, item) if isinstance(value, dict) else cel.Type.List(item)


def _check(expression: Expression, types: Mapping[Reference, list[cel.Type]], wanted: str) -> None:
    tree, references = expression.resolved
    for node in _walk(tree):
        _check_null(node)
    variables = {reference: f"v{number}" for number, reference in enumerate(references)}
    text = _for_checker(tree, variables)
    for chosen in islice(product(*(types[reference] for reference in references)), _MAX_COMBINATIONS):
        declared = dict(zip(variables.values(), chosen, strict=True))
        try:
            result = cel.NewEnv(variables=declared | {"now": cel.Type.TIMESTAMP}).compile(text).return_type()
        except RuntimeError as error:
            kinds = [f"{one} is {_kind(declared[name].name())}" for one, name in variables.items()]
            raise ValueError(_explain(first_problem(error), kinds)) from None
        if result != cel.Type.DYN and (kind := _kind(result.name())) != wanted:
            raise ValueError(f"this must give a {wanted}, and gives a {kind} value")
    for node in _walk(tree):
        _check_constants(node)
    confidence = value_of(tree, {}) if wanted == "number" and _is_constant(tree) else 0
    if kind_of(confidence) != "number" or not 0 <= confidence <= 1:
        raise ValueError("a confidence is from 0 to 1")


def _walk(node: Node) -> Iterator[Node]:
    """Each node, after those inside it."""
    match node:
        case Call(_, children):
            pass
        case Macro(_, items, _, bodies):
            children = (items, *bodies)
        case Select(operand):
            children = (operand,)
        case _:
            children = ()
    for child in children:
        yield from _walk(child)
    yield node


def _is_constant(node: Node) -> bool:
    return not any(isinstance(inner, Reference | Name) for inner in _walk(node))


def _check_null(node: Node) -> None:
    match node:
        case Call("_==_" | "_!=_", (Reference() as one, Constant(None)) | (Constant(None), Reference() as one)):
            raise ValueError(f"an empty value is a missing one, and equals nothing. Write has({one})")


def _check_constants(node: Node) -> None:
    """Refuses what fails whatever the data is, such as `duration('2d')`."""
    try:
        match node:
            case Call("matches", (_, Constant(pattern))):
                apply("matches", ["", pattern])
            case Call("_/_" | "_%_", (_, Constant(0))):
                raise ValueError("this divides by zero")
            case Call(function, (_, Constant(str(zone))), True) if function.startswith("get"):
                apply(function, [datetime(2024, 1, 1, tzinfo=UTC), zone], is_method=True)
            case _ if _is_constant(node):
                value_of(node, {})
    except EvaluationError as error:
        hint = ". Durations take h, m and s" if isinstance(node, Call) and node.function == "duration" else ""
        raise ValueError(f"this always fails: {error}{hint}") from None


def _for_checker(node: Node, variables: Mapping[Reference, str], around: int = 0) -> str:
    """The expression as standard CEL in which every number is a double. Only its types matter: it is never run.

    `around` is the precedence of the operator that it is an operand of.
    """

    def text(inner: Node, level: int = 0) -> str:
        return _for_checker(inner, variables, level)

    def listed(nodes: tuple[Node, ...]) -> str:
        return ", ".join(map(text, nodes))

    level = _MEMBER
    match node:
        case Reference():
            written = variables[node]
        case Constant(value):
            written = _PLACEHOLDERS[kind_of(value)]
        case Name(name):
            written = _variable(name)
        case Select(operand):
            written = f"{text(operand, _MEMBER)}.field"
        case Macro(name, items, variable, bodies):
            written = f"{text(items, _MEMBER)}.{name}({_variable(variable)}, {listed(bodies)})"
        case Call(function, items) if function == LIST:
            written = f"[{listed(items)}]"
        case Call(function, items) if function == MAP:
            pairs = zip(items[::2], items[1::2], strict=True)
            written = "{" + ", ".join(f"dyn({text(key)}): {text(value)}" for key, value in pairs) + "}"
        case Call("_[_]", (container, index)):
            written = f"{text(container, _MEMBER)}[dyn({text(index)})]"
        case Call("_?_:_", (condition, then, otherwise)):
            written, level = f"{text(condition, 1)} ? {text(then, 1)} : {text(otherwise)}", 0
        case Call("!_" | "-_" as function, (operand,)):
            written, level = f"{function[0]}{text(operand, _MEMBER)}", _UNARY
        case Call(function, (left, right)) if (symbol := function.strip("_@")) in _PRECEDENCE:
            level = _PRECEDENCE[symbol]
            written = f"{text(left, level)} {symbol.replace('%', '/')} {text(right, level + 1)}"
        case Call(function) if not function.isascii():
            raise ValueError(f"there is no function {function!r}")
        case Call(function, arguments, is_method):
            receiver = f"{text(arguments[0], _MEMBER)}." if is_method else ""
            written = f"{receiver}{function}({listed(arguments[is_method:])})"
            if function in ("size", "int", "uint") or function.startswith("get"):
                written = f"double({written})"
    return f"({written})" if level < around else written


def _variable(name: str) -> str:
    return name if name == "now" or name in TYPE_NAMES else f"item_{name.encode().hex()}"


def _kind(cel_type: str) -> str:
    """`number` for `double`, `list` for `LIST<STRING>`, and so on."""
    name = re.split(r"[(<]", cel_type.lower())[0].rpartition(".")[2]
    return "of any kind" if name == "dyn" else KIND_OF_CEL_TYPE.get(name, name)


def _explain(problem: str, kinds: list[str]) -> str:
    """Rewords the checker's message, which speaks of overloads and of CEL's types."""
    known = f" Here {', '.join(kinds)}." if kinds else ""
    if found := re.match(r"undeclared reference to ('[^']*')", problem):
        return f"there is no function {found[1]}"
    if not (found := re.match(r"found no matching overload for '([^']*)' applied to '(.*)'", problem)):
        return f"{problem}.{known}".rstrip(".")
    name = found[1].strip("_@").replace("_", " ")
    given = [_kind(one) for one in re.findall(r"[\w.]*\w", found[2])]
    if name in ("==", "!=") or (name == "in" and given[1:2] in (["list"], ["map"])):
        other = given[2] if name == "in" else given[-1]
        return (
            f"a {given[0]} value never equals a {other} value.{known} A key is always text: put quotes around it, "
            "or convert with string() or double()"
        )
    return (
        f"`{name}` does not take these kinds of value: {', '.join(given)}.{known} "
        "Convert with double(), string(), timestamp() or duration()"
    )
