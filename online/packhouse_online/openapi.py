"""Builds the OpenAPI document from the routes' type annotations."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import msgspec
from flask import Flask, Response

from packhouse import __version__
from packhouse.serving import api
from packhouse_online.problems import Problem
from packhouse_online.request_io import as_json, read_parameters
from packhouse_online.routing import Operation, operations

Json = dict[str, Any]
_VARIABLE = re.compile(r"<(?:(\w+)[^:>]*:)?(\w+)>")
_REFERENCE = "#/components/schemas/{name}"


class DocumentParameters(msgspec.Struct):
    formats: Literal["json", "all"] = "json"


def register(app: Flask) -> None:
    @cache
    def described(formats: str) -> Json:
        return _document(operations(app)) if formats == "all" else _json_only_document(operations(app))

    @app.get("/openapi.json")
    def openapi() -> Response:
        return as_json(described(read_parameters(DocumentParameters).formats))


def _json_only_document(listed: Sequence[Operation]) -> Json:
    """Leave out `format`. OpenAPI cannot tie a response to a parameter, so a generator would give a union of types."""
    json_types = [tuple(shape for shape in one.response_types if shape not in (str, api.Messages)) for one in listed]
    document = _document([one._replace(response_types=own) for one, own in zip(listed, json_types, strict=True)])
    document["info"]["description"] = "The JSON answers. /openapi.json?formats=all adds text and chat messages."
    for operation in (one for methods in document["paths"].values() for one in methods.values()):
        operation["parameters"] = [one for one in operation["parameters"] if one["name"] != "format"]
    for body in {one.body.__name__ for one in listed if one.body}:
        document["components"]["schemas"][body]["properties"].pop("format", None)
    return document


def _document(listed: Sequence[Operation]) -> Json:
    shapes = list(
        dict.fromkeys([Problem, *(s for one in listed for s in (one.query, one.body, *one.response_types) if s)])
    )
    references, components = msgspec.json.schema_components(
        list(map(_describable, shapes)), schema_hook=lambda _: {"title": "Any"}, ref_template=_REFERENCE
    )
    schemas = dict(zip(shapes, references, strict=True))
    paths: dict[str, Json] = {}
    for one in listed:
        path = _VARIABLE.sub(r"{\2}", one.rule)
        paths.setdefault(path, {})[one.method.lower()] = _operation(one, schemas, components)
    for name in {one.query.__name__ for one in listed}:
        del components[name]
    _spell_out_defaults(listed, components)
    _open_mappings(components)
    bearer = {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Packhouse", "version": __version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"bearer": bearer}},
    }


def _spell_out_defaults(listed: Sequence[Operation], components: Json) -> None:
    """Say in `required` which fields are always there, since generators take a field with a `default` for one."""
    sent = _structs_in(one.body for one in listed if one.body)
    answered = _structs_in(shape for one in listed for shape in one.response_types)
    always_whole = {one.__name__ for one in answered - sent if not one.__struct_config__.omit_defaults}
    for name, schema in components.items():
        for field, described in schema["properties"].items():
            if "default" not in described:
                continue
            default = described.pop("default")
            if name in always_whole:
                schema["required"].append(field)
            elif default not in (None, [], {}, ""):
                described["description"] = f"By default, {msgspec.json.encode(default).decode()}."


def _structs_in(shapes: Iterable[Any]) -> set[type[msgspec.Struct]]:
    """Collect the struct types that these types are or contain."""
    found: set[type[msgspec.Struct]] = set()
    waiting = list(shapes)
    while waiting:
        shape = waiting.pop()
        waiting += get_args(shape)
        if isinstance(shape, type) and issubclass(shape, msgspec.Struct) and shape not in found:
            found.add(shape)
            waiting += [field.type for field in msgspec.structs.fields(shape)]
    return found


def _open_mappings(schema: object) -> None:
    """Say that a mapping takes any key. A generator reads an object with no properties as one that must be empty."""
    if isinstance(schema, dict):
        if schema.get("type") == "object" and "properties" not in schema:
            schema.setdefault("additionalProperties", True)
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        _open_mappings(part)


@cache
def _describable(shape: Any) -> Any:
    """msgspec cannot describe a default that is raw JSON, so copy such a type with `Any` for that field."""
    if get_origin(shape) is list:
        return list[_describable(get_args(shape)[0])]  # type: ignore[misc]
    if not (isinstance(shape, type) and issubclass(shape, msgspec.Struct)):
        return shape
    changed = [
        (field.name, Any, None) if field.type is msgspec.Raw else (field.name, _describable(field.type))
        for field in msgspec.structs.fields(shape)
        if field.type is msgspec.Raw or _describable(field.type) != field.type
    ]
    return msgspec.defstruct(shape.__name__, changed, bases=(shape,)) if changed else shape


def _operation(one: Operation, schemas: dict[Any, Json], components: Json) -> Json:
    parameters = [
        {"name": name, "in": "path", "required": True}
        | {"schema": {"type": "integer", "minimum": 1} if kind == "int" else {"type": "string", "minLength": 1}}
        for kind, name in _VARIABLE.findall(one.rule)
    ]
    for name, schema in components[one.query.__name__]["properties"].items():
        # A query string has no null: a parameter is left out instead.
        present = next(option for option in schema.get("anyOf", [schema]) if option.get("type") != "null")
        parameters.append({"name": name, "in": "query", "schema": present})
    headers = (name.replace("_", "-").title() for name in one.headers)
    parameters += [{"name": name, "in": "header", "schema": {"type": "string"}} for name in headers]
    content: Json = {"text/plain": {"schema": {"type": "string"}}} if str in one.response_types else {}
    if forms := [schemas[shape] for shape in one.response_types if shape not in (str, NoneType)]:
        content = {"application/json": {"schema": {"anyOf": forms} if len(forms) > 1 else forms[0]}} | content
    problem = {"description": "Why not", "content": {"application/problem+json": {"schema": schemas[Problem]}}}
    done = {"description": "Done"} | ({"content": content} if content else {})
    described = {
        "operationId": one.name,
        "summary": one.summary,
        "security": [{"bearer": []}] if one.secured else [],
        "parameters": parameters,
        "responses": {str(one.status): done, "default": problem},
    }
    if one.body:
        described["requestBody"] = {"required": True, "content": {"application/json": {"schema": schemas[one.body]}}}
    return described
