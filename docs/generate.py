"""Writes the reference pages, the JSON Schema and the OpenAPI document: `python -m docs.generate [FOLDER]`."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from packhouse.cli import main
from packhouse.config.schema import Config
from packhouse_online import create_app

FOLDER = Path(__file__).parent
NOTICE = "<!-- Written by `python -m docs.generate`. Edit the code that it describes. -->"


def pages() -> dict[str, str]:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Config.model_json_schema()}
    with tempfile.TemporaryDirectory() as workspace:
        Path(workspace, "packhouse.yml").write_text("access: {default: everyone}")
        api = create_app(workspace).test_client().get("/openapi.json?formats=all").json
    return {
        "cli.md": "\n".join(_commands()),
        "configuration.md": "\n".join(_keys(schema)),
        "http.md": "\n".join(_routes(api)),
        "openapi.json": json.dumps(api, indent=1, ensure_ascii=False) + "\n",
        "packhouse.schema.json": json.dumps(schema, indent=1, ensure_ascii=False) + "\n",
    }


def _commands() -> Iterator[str]:
    yield f"# Command line\n\n{NOTICE}\n"
    yield "Exit status: 0 done, 1 refused by a check or failed, 2 wrong usage or configuration.\n"
    root = click.Context(main, info_name="packhouse", terminal_width=110)
    for name, command in sorted(main.commands.items()):
        yield f"## {name}\n\n```\n{command.get_help(click.Context(command, root, name))}\n```\n"


def _keys(schema: dict[str, Any]) -> Iterator[str]:
    yield f"# Configuration\n\n{NOTICE}\n"
    yield (
        "A workspace is a folder with `packhouse.yml`. Only `access.default` is required. An unknown key is an error, "
        "and `${VAR}` or `${VAR:-default}` reads the environment. For completion in an editor, copy "
        "[packhouse.schema.json](packhouse.schema.json) beside the file, and start the file with "
        "`# yaml-language-server: $schema=packhouse.schema.json`.\n"
    )
    for title, section in [("Top level", schema), *schema["$defs"].items()]:
        if "properties" not in section:
            continue
        yield f"## {title}\n"
        if section is not schema and "description" in section:
            yield section["description"] + "\n"
        yield "| Key | Type | Default | Meaning |\n|---|---|---|---|"
        inherited = [*Config.model_fields.keys() - Config.__annotations__.keys()] if section is schema else []
        for key, field in sorted(section["properties"].items(), key=lambda item: item[0] in inherited):
            default = field.get("default")
            shown = "" if default in (None, [], {}) or isinstance(default, dict) else f"`{json.dumps(default)}`"
            kind = _type(field).replace(" or null", "").replace("object", "mapping")  # as one writes it in YAML
            cells = [f"`{key}`", kind, "required" if key in section.get("required", ()) else shown]
            # pydantic leaves out a key's description if its section has the same one.
            described = schema["$defs"].get(field.get("$ref", "").rpartition("/")[2], {}) | field
            cells.append(" ".join(described.get("description", "").split()))
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        yield ""


def _routes(api: dict[str, Any]) -> Iterator[str]:
    yield f"# HTTP\n\n{NOTICE}\n"
    yield (
        "Send `Authorization: Bearer JWT` with every call under `/v1`. Errors are RFC 9457 problem documents. "
        "An unknown parameter or field is an error. "
        "`/openapi.json?formats=all` has this page as [OpenAPI 3.1](openapi.json). `/openapi.json` leaves out "
        "`format`, so that a generated client gets one type for each answer.\n\n## Calls\n"
    )
    yield "| Call | Does | Parameters | Body | Answer |\n|---|---|---|---|---|"
    for path, methods in api["paths"].items():
        for method, one in methods.items():
            given = ", ".join(f"`{each['name']}`" for each in one["parameters"] if each["in"] != "path")
            status, done = next(iter(one["responses"].items()))
            body, answer = (
                " or ".join(_type(form["schema"]) for form in part.get("content", {}).values())
                for part in (one.get("requestBody", {}), done)
            )
            yield f"| `{method.upper()} {path}` | {one['summary']} | {given} | {body} | {status} {answer} |"
    yield "\n## Types\n"
    for name, schema in sorted(api["components"]["schemas"].items()):
        yield f"### {name}\n" + (f"\n{schema['description']}\n" if "description" in schema else "")
        yield "| Field | Type | Required |\n|---|---|---|"
        for field, shape in schema["properties"].items():
            yield f"| `{field}` | {_type(shape)} | {'yes' if field in schema['required'] else ''} |"
        yield ""


def _type(field: dict[str, Any]) -> str:
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if options := field.get("anyOf"):
        return " or ".join(dict.fromkeys(map(_type, options)))
    if "enum" in field or "const" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum", [field.get("const")]))
    if field.get("type") == "array":
        return f"list of {_type(field.get('items') or {})}"
    if isinstance(values := field.get("additionalProperties"), dict):
        return f"names to {_type(values)}"
    return field.get("type", "any").replace("string", "text")


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(sys.argv[1] if sys.argv[1:] else FOLDER) / name).write_text(text, encoding="utf-8")
