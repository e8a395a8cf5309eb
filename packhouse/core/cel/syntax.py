"""Parses CEL text into a syntax tree, with the CEL project's own parser."""

import math
import re
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import msgspec


class Node(msgspec.Struct, frozen=True):
    """A node of the syntax tree."""


class Constant(Node, frozen=True):
    """A literal value."""

    value: Any


class Name(Node, frozen=True):
    """A variable's name."""

    name: str


class Select(Node, frozen=True):
    """A field access: `operand.field`."""

    operand: Node
    field: str


class Call(Node, frozen=True):
    """A function or an operator, by CEL's name for it, such as `_+_`. A method's receiver is its first argument."""

    function: str
    arguments: tuple[Node, ...]
    is_method: bool = False


LIST, MAP = "[]", "{}"
"""The functions of a `Call` that is a list or map literal. A map's arguments are its keys and values in turn."""
MAX_DEPTH = 32
"""The parser's limit on nesting."""

# The part of cel/expr/syntax.proto that is read here: each message's fields, with their numbers and types.
_MESSAGES: dict[str, dict[str, tuple[int, str]]] = {
    "Any": {"value": (2, "ParsedExpr")},
    "ParsedExpr": {"expr": (2, "Expr")},
    "Expr": {
        "constant": (3, "Constant"),
        "ident": (4, "Ident"),
        "select": (5, "Select"),
        "call": (6, "Call"),
        "list": (7, "CreateList"),
        "struct": (8, "CreateStruct"),
    },
    "Constant": {
        "bool": (2, "bool"),
        "int": (3, "int64"),
        "uint": (4, "uint64"),
        "double": (5, "double"),
        "string": (6, "string"),
        "bytes": (7, "bytes"),
    },
    "Ident": {"name": (1, "string")},
    "Select": {"operand": (1, "Expr"), "field": (2, "string")},
    "Call": {"target": (1, "Expr"), "function": (2, "string"), "args": (3, "repeated Expr")},
    "CreateList": {"elements": (1, "repeated Expr")},
    "CreateStruct": {"message_name": (1, "string"), "entries": (2, "repeated Entry")},
    "Entry": {"map_key": (3, "Expr"), "value": (4, "Expr")},
}
_WORD_OUTSIDE_QUOTES = re.compile(
    r"""(?sx) //[^\n]* | [bB]?[rR] (?P<raw>\"\"\"|'''|"|') .*? (?P=raw)
    | [bB]? (?P<quote>\"\"\"|'''|"|') (?:\\.|[^\\])*? (?P=quote)
    | (?P<dot>\.\s*)? (?P<word>(?:\w|[^\x00-\x7f\s])+) | (?P<space>\s)"""
)
_KEYWORDS = {"in", "true", "false", "null"}
_RESERVED = {"as", "break", "const", "continue", "else", "for", "function", "if", "import", "let", "loop"}
_RESERVED |= {"namespace", "package", "return", "var", "void", "while"}
_ESCAPED_NAME = re.compile(r"\b_x((?:[0-9a-f]{2})+)\b")


@lru_cache(maxsize=4096)
def parse_tree(text: str) -> Node:
    """Parse CEL text.

    Macros such as `has` stay ordinary calls. Raises ValueError with a message for the rule's author.
    """
    from google.protobuf.message import DecodeError

    try:
        parsed = _parser().compile(_WORD_OUTSIDE_QUOTES.sub(_escape_name, text), disable_check=True)
        return _node(_parsed_message().FromString(parsed.serialize()).value.expr)
    except (RuntimeError, DecodeError) as error:
        if isinstance(error, DecodeError) or "recursion" in str(error):
            raise ValueError(f"this nests over {MAX_DEPTH} operations. Group them in brackets, or split it") from None
        raise ValueError(f"this is not valid CEL: {first_problem(error)}") from None


def first_problem(error: RuntimeError) -> str:
    """Return the library's first error message, without its status code, position and excerpt."""
    line = re.sub(r"^[A-Z_]+: (ERROR: \S+ )?(Syntax error: )?| \[[A-Z_]+\]$", "", str(error).splitlines()[0])
    return _unescape_names(line)


def _escape_name(match: re.Match[str]) -> str:
    """Escape a name such as `税率` or `in`, since CEL allows only ASCII names that are not reserved words."""
    word, dot = match["word"], "." if match["dot"] else ""
    if word is None:
        return " " if match["space"] else match[0]
    is_plain = word.isascii() and word not in _RESERVED and not (dot and word in _KEYWORDS)
    return match[0] if is_plain and not word.startswith("_x") else f"{dot}_x{word.encode().hex()}"


def _unescape_names(text: str) -> str:
    return _ESCAPED_NAME.sub(lambda match: bytes.fromhex(match[1]).decode(errors="replace"), text)


def _node(expression: Any) -> Node:
    [(field, part)] = expression.ListFields()
    match field.name:
        case "constant":
            value = next((value for _, value in part.ListFields()), None)
            if isinstance(value, float) and math.isinf(value):
                raise ValueError("this has a number above the limit of 1e308")
            return Constant(Fraction(repr(value)) if isinstance(value, float) else value)
        case "ident":
            return Name(_unescape_names(part.name))
        case "select":
            return Select(_node(part.operand), _unescape_names(part.field))
        case "call":
            is_method = part.HasField("target")
            arguments = [part.target, *part.args] if is_method else part.args
            return Call(_unescape_names(part.function), tuple(map(_node, arguments)), is_method)
        case "list":
            return Call(LIST, tuple(map(_node, part.elements)))
    if part.message_name:
        raise ValueError(f"there is no message type {part.message_name!r}. Write a map, such as {{'a': 1}}")
    return Call(MAP, tuple(_node(side) for entry in part.entries for side in (entry.map_key, entry.value)))


@cache
def _parser() -> Any:
    from cel_expr_python import cel

    return cel.NewEnv(config=cel.NewEnvConfigFromYaml("stdlib: {disable_macros: true}"))


@cache
def _parsed_message() -> Any:
    """The class that decodes a serialised expression. The library ships no Python classes for CEL's messages."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="syntax.proto")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, (number, declared) in fields.items():
            kind = declared.removeprefix("repeated ")
            label = "LABEL_OPTIONAL" if kind == declared else "LABEL_REPEATED"
            typed: Any = {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=field_name, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Any"))
