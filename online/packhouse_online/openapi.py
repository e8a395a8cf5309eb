"""Builds the OpenAPI document from the routes' type annotations."""

import re
from collections.abc import Sequence
from functools import cache
from types import NoneType
from typing import Any, get_args, get_origin

import msgspec
from flask import Flask, Response

from packhouse import __version__
from packhouse_online.problems import Problem
from packhouse_online.request_io import as_json
from packhouse_online.routing import Operation, operations

Json = dict[str, Any]
_VARIABLE = re.compile(r"<(?:(\w+)[^:>]*:)?(\w+)>")
_REFERENCE = "#/components/schemas/{name}"


def register(app: Flask) -> None:
    described = cache(lambda: _document(operations(app)))

    @app.get("/openapi.json")
    def openapi() -> Response:
        return as_json(described())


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
    bearer = {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Packhouse", "version": __version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"bearer": bearer}},
    }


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
