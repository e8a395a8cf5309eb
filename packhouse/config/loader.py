"""Reading `packhouse.yml`, with errors that name the line and the key."""

import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from packhouse.config.field_types import NO_VALUE, KeyPath, format_key_path
from packhouse.core.templates import expand_variables, unset_variables
from packhouse.errors import ConfigError, suggest

FILE = "packhouse.yml"
Model = TypeVar("Model", bound=BaseModel)
Unset = dict[KeyPath, list[str]]
"""By key, the environment variables that it names and that are not set."""
_SLIPS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    "[\u00a0\u3000]": "The line has a no-break or full-width space. Type plain spaces.",
    r"^[ -]*\w+(：|:\S)": "Write a plain colon and a space between a key and its value.",
    r'"[^"]*\\': "Between double quotes, a backslash is an escape. Use single quotes, and / in paths.",
    "": "Line keys up with those beside them, give each once, and put quotes around a value that holds { } or ': '.",
}
"""Advice for common YAML mistakes, by the pattern of the line that failed to parse."""


_MISTYPED_DEFAULT = re.compile(r"\$\{(\w+)(?::(?!-)|-)[^}]*\}")
_NUMBER_OR_BOOLEAN = r"-?\d+(?:\.\d+)?|true|false"
_TYPED_DEFAULT = re.compile(rf"\$\{{\w+:-(?:{_NUMBER_OR_BOOLEAN})\}}")
_STAND_IN_ADDRESSES = {"journal": "postgresql://host/database", "store": "s3://bucket/folder", "neo4j": "neo4j://host"}
"""For a `url` that is a variable which is not set, by the key above it. Any other `url` is a web address."""


def load(root: Path, model: type[Model], *, file: Path | None = None, unset: Unset | None = None) -> Model:
    """Read the workspace's file, or `file` in its place, as `model`.

    A variable that is not set is an error, unless the model ignores its key or `unset` is given. Then a stand-in
    takes the variable's place, and its key and name are added to `unset`.
    """
    document = parse(file or root / FILE)
    wanted = {
        key: value
        for key, value in document.items()
        if key in model.model_fields or model.model_config.get("extra") == "forbid"
    }
    try:
        return model.model_validate(_expand(wanted, document, (), unset))
    except ValidationError as invalid:
        raise ConfigError("\n".join(_explain(error, document, unset or {}) for error in invalid.errors())) from None


def parse(path: Path) -> dict[str, Any]:
    """Read the YAML file, without validating it or expanding its variables."""
    try:
        document = YAML().load(text := path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        misnamed = path.with_suffix(".yaml")
        advice = f"Rename {misnamed.name}" if misnamed.exists() else "Pass -w DIR, or draft one with `packhouse init`"
        raise ConfigError(f"There is no {FILE} in the folder {path.parent}. {advice}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{FILE} is not UTF-8. Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a password.
        problem = str(error.problem).partition(" with value")[0]
        number = (error.context_mark if "expected ':'" in problem else error.problem_mark).line
        line = "".join(text.split("\n")[number : number + 1])
        advice = next(advice for look, advice in _SLIPS.items() if re.search(look, line))
        raise ConfigError(f"{FILE}, line {number + 1}: {problem}. {advice}") from None
    except (YAMLError, ValueError) as error:
        raise ConfigError(f"{FILE} holds a character or a date that cannot be: {error}") from None
    if not isinstance(document, dict):
        raise ConfigError(f"{FILE} must hold keys and values, at the least `access: {{default: everyone}}`.")
    return document


def _expand(value: Any, document: Any, path: KeyPath, unset: Unset | None) -> Any:
    """Replace `${VAR}` in parsed data. It is done after parsing, so a variable's content cannot add keys."""
    if isinstance(value, dict):
        return {key: _expand(item, document, (*path, key), unset) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, document, (*path, index), unset) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    if mistyped := _MISTYPED_DEFAULT.search(value):
        raise ConfigError(f"{_place(document, path)}: write a default after :- as in ${{{mistyped[1]}:-DEFAULT}}.")
    if path[0] == "policies" and path[-1] == "value" and _TYPED_DEFAULT.fullmatch(value):
        if not re.fullmatch(_NUMBER_OR_BOOLEAN, given := expand_variables(value)):
            raise ConfigError(
                f"{_place(document, path)}: the variable must hold a number or a boolean, as its default does."
            )
        return YAML().load(given)
    if not (names := unset_variables(value)):
        return expand_variables(value)
    if unset is None:
        raise ConfigError(f"{_place(document, path)}: the environment variable {names[0]} is not set.")
    unset[path] = names
    if path[-1] in ("url", "webhook"):
        return _STAND_IN_ADDRESSES.get(str(path[-2:][0]), "https://host:443")
    is_location = path[0] == "sources" and path[2:] in (("path",), ("delta",), ("iceberg",))
    if is_location and "options" in document["sources"][path[1]]:  # only an address takes them
        return _STAND_IN_ADDRESSES["store"]
    return expand_variables(value, when_unset="unset")


def _explain(error: ErrorDetails, document: Any, unset: Unset) -> str:
    context = error.get("ctx", {})
    path = (*(part for part in error["loc"] if part != "[key]"), *context.get("below", ()))
    problem = error["msg"]
    if path in unset:
        name = unset[path][0]
        problem = f"this cannot be checked while {name} is not set. Set it, or write ${{{name}:-DEFAULT}}"
    elif error["type"] == "missing":
        problem = "this key is required"
    elif error["input"] is None and error["type"].endswith("_type"):
        problem = NO_VALUE
    elif error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        problem = f"{error['input']!r} is not allowed. {suggest(str(error['input']), choices)}"
    elif error["type"] in ("model_type", "dict_type"):
        problem = "this should hold keys and values, such as {key: value}, with no - before them"
    elif error["type"] == "tuple_type":
        problem = "this should be a list: [a, b], or a line that starts with - for each item"
    elif error["type"] == "string_type" and isinstance(error["input"], dict):
        problem = "this should be text. Put quotes around a value that holds { } or ': '"
    return f"{_place(document, path)}: {problem}"


def _place(document: Any, path: KeyPath) -> str:
    line, node = 0, document
    for part in path:
        try:
            line, node = node.lc.data[part][0] + 1, node[part]
        except (AttributeError, KeyError, TypeError):
            break
    return f"{FILE}, line {line}: {format_key_path(path)}" if line else f"{FILE}: {format_key_path(path)}"
