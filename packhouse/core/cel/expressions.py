"""A rule's expression, and the fields, policies, claims and inputs that it reads.

Each of those, such as `shipment.status`, is one `Reference` in the syntax tree. That tells a build which columns to
keep, and a request which facts to look up.
"""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Literal

import msgspec

from packhouse.core.cel.syntax import Call, Constant, Name, Node, Select, parse_tree
from packhouse.errors import suggest

MAX_CHARACTERS = 4000
TYPE_NAMES = frozenset({"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"})
_MACRO_ARGUMENTS = {"all": (3,), "exists": (3,), "exists_one": (3,), "filter": (3,), "map": (3, 4)}
Form = Literal["value", "list", "size", "presence"]


class Reference(Node, frozen=True):
    """One value that an expression reads, such as `shipment.status`."""

    root: str
    path: tuple[str, ...]
    form: Form
    """How it is used: `list` after `in` or before a macro or index, `size` in `size()`, and `presence` in `has()`."""

    def __str__(self) -> str:
        return ".".join((self.root, *self.path))


class Macro(Node, frozen=True):
    """A loop over a list, or over the keys of a map, such as `items.exists(variable, body)`."""

    name: str
    items: Node
    variable: str
    bodies: tuple[Node, ...]


class Expression(msgspec.Struct, frozen=True, dict=True):
    """An expression as a release stores it."""

    source: str
    references: dict[str, Reference]
    """By a variable name for each. In a release built by 0.2.0, `source` holds these names in their place."""

    @cached_property
    def resolved(self) -> tuple[Node, list[Reference]]:
        """The syntax tree, with the references in it."""
        resolver = _Resolver({reference.root for reference in self.references.values()}, self.references)
        return resolver.resolve(parse_tree(self.source)), list(resolver.found)


def parse(text: str, roots: Collection[str]) -> Expression:
    """Parse a rule's CEL text, which may read the variables in `roots`.

    Raises ValueError with a message for its author.
    """
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"this has {len(text)} characters, and the limit is {MAX_CHARACTERS}. Split it into several rules"
        )
    resolver = _Resolver(roots, {})
    resolver.resolve(parse_tree(text))
    return Expression(text, {f"_v{number}": reference for number, reference in enumerate(resolver.found)})


class _Resolver:
    """Finds the references and macros in a syntax tree, and refuses unknown names."""

    def __init__(self, roots: Collection[str], variables: Mapping[str, Reference]) -> None:
        self._roots, self._variables = roots, variables
        self.found: dict[Reference, None] = {}

    def resolve(self, node: Node, form: Form = "value", bound: frozenset[str] = frozenset()) -> Node:
        """`bound` has the variables of the macros around the node."""
        if reference := self._reference(node, form, bound):
            self.found[reference] = None
            return reference
        match node:
            case Name(name) if name not in bound | TYPE_NAMES | {"now"}:
                known = [*self._roots, "now"]
                raise ValueError(f"there is no variable {name!r}. Text needs quotes. {suggest(name, known)}")
            case Select(operand, field):
                return Select(self.resolve(operand, "value", bound), field)
            case Call("has", (argument,), False):
                inner = self.resolve(argument, "presence", bound)
                if not isinstance(inner, Reference | Select):
                    raise ValueError("has() takes a field, as in has(entity.coupon)")
                return inner if isinstance(inner, Reference) else Call("has", (inner,))
            case Call(name, (items, Name(variable), *bodies), True) if name in _MACRO_ARGUMENTS:
                if len(node.arguments) not in _MACRO_ARGUMENTS[name]:
                    raise ValueError(f"{name}() takes a variable and an expression, as in items.{name}(item, item > 0)")
                looped = self.resolve(items, "list", bound)
                inside = tuple(self.resolve(body, "value", bound | {variable}) for body in bodies)
                return Macro(name, looped, variable, inside)
            case Call(function, arguments, is_method):
                resolved = (self.resolve(one, _form(function, place), bound) for place, one in enumerate(arguments))
                return Call(function, tuple(resolved), is_method)
        return node

    def _reference(self, node: Node, form: Form, bound: frozenset[str]) -> Reference | None:
        match node:
            case Name(name) if name in self._variables and name not in bound:
                stored = self._variables[name]
                return stored if stored.form == "presence" else Reference(stored.root, stored.path, form)
        root, *path = _dotted_path(node) or [""]
        if root not in self._roots or root in bound:
            return None
        if not path:
            raise ValueError(f"name a field of {root}, as in {root}.status or {root}['order status']")
        return Reference(root, tuple(path), form)


def _form(function: str, place: int) -> Form:
    return "size" if function == "size" else "list" if (function, place) in (("@in", 1), ("_[_]", 0)) else "value"


def _dotted_path(node: Node) -> list[str]:
    """Split `a.b['c']` into its parts. Any other kind of expression gives an empty list."""
    match node:
        case Name(name):
            return [name]
        case Select(operand, field) | Call("_[_]", (operand, Constant(str(field)))):
            return [*start, field] if (start := _dotted_path(operand)) else []
    return []
