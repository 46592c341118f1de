"""/openapi.json, built from the routes that are marked with `operation` or `document`."""

import inspect
import re
from collections import defaultdict
from functools import cache
from typing import Annotated, Any

from flask import Blueprint, Flask, Response, current_app, jsonify

from app import __version__
from app.protocol.fields import JsonObject, without_none
from app.protocol.json_types import Positive, about
from app.settings import Settings
from app.web.context import hub
from app.web.errors import error_shape
from app.web.headers import CONSENT_PATH, same_for_everyone
from app.web.oauth.metadata import READ, SHARE, WRITE
from app.web.operations import (
    Argument,
    Body,
    Operation,
    ResponseSpec,
    arguments_of,
    document,
    input_schema,
    schema_of,
)

_TAGS = {
    "Directory": "The network's servers, people and articles, as documents that anyone may cache.",
    "Registration": "How a reader server joins and leaves.",
    "Web feeds": "Previews, and the feeds that an account follows.",
    "Sharing": "An account's public profile and shares, and the documents of the hub's own server.",
    "MCP": "The Model Context Protocol over Streamable HTTP, with no sessions.",
    "OAuth": "How an app gets a token for /me/mcp, with its user's consent.",
    "Hub": "The hub itself.",
}
_UNAVAILABLE = {503: "`unavailable`: the database is not answering, and nothing was changed."}
_RETRY_AFTER = {"Retry-After": Annotated[Positive, about("Seconds to wait.")]}
_ERROR_HEADERS: dict[int, JsonObject] = {401: {"WWW-Authenticate": str}, 429: _RETRY_AFTER, 503: _RETRY_AFTER}

blueprint = Blueprint("openapi", __name__)


@blueprint.get("/openapi.json")
@document("getOpenApi", dict, "Hub")
def openapi() -> Response:
    """This document."""
    return same_for_everyone(jsonify(_describe(current_app, hub().settings)))


def paths_of(app: Flask) -> JsonObject:
    """The OpenAPI `paths` object, in the order of the tags and with every schema inline."""
    found = []
    for rule in app.url_map.iter_rules():
        if hasattr(view := app.view_functions[rule.endpoint], "operation"):
            path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule.rule)
            [method] = set(rule.methods or ()) - {"HEAD", "OPTIONS"}
            found.append((path, method.lower(), _operation(view, path)))
    paths: JsonObject = defaultdict(dict)
    for path, method, described in sorted(found, key=lambda each: list(_TAGS).index(each[2]["tags"][0])):
        paths[path][method] = described
    return paths


def _describe(app: Flask, settings: Settings) -> JsonObject:
    schemas: JsonObject = {}
    paths = _with_references(paths_of(app), schemas)
    token = {"type": "http", "scheme": "bearer", "description": f"Made at {settings.base_url}/account."}
    flow = {
        "authorizationUrl": settings.base_url + CONSENT_PATH,
        "tokenUrl": f"{settings.base_url}/oauth/token",
        "scopes": {
            READ: "Read feeds and their items.",
            WRITE: "Also follow, unfollow and import.",
            SHARE: "Change the public profile, and share.",
        },
    }
    schemes = {"token": token, "oauth": {"type": "oauth2", "flows": {"authorizationCode": flow}}}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": settings.site_name,
            "version": __version__,
            "description": "Times are UTC. Absent optional fields are left out, and new fields may be added.",
        },
        "servers": [{"url": settings.base_url}],
        "tags": [{"name": name, "description": text} for name, text in _TAGS.items()],
        "paths": paths,
        "components": {"schemas": dict(sorted(schemas.items())), "securitySchemes": schemes},
    }


@cache  # deriving the schemas is slow, and anyone may ask for the document
def _operation(view: Any, path: str) -> JsonObject:
    declared: Operation = view.operation
    summary, _, description = (inspect.getdoc(view) or "").partition("\n\n")
    parameters = [
        _parameter(name, argument, location)
        for location, arguments in (("path", arguments_of(view)), ("query", declared.query))
        for name, argument in arguments.items()
    ]
    error = type(error_shape(path, "", ""))
    responses = {
        status: _response(ResponseSpec(meaning, error), _ERROR_HEADERS.get(status, {}))
        for status, meaning in {**declared.errors, **_UNAVAILABLE}.items()
    }
    for spec in declared.responses:
        responses[spec.status] = _response(spec, {"ETag": str} if spec.has_etag else {})
    return without_none(
        operationId=declared.id,
        summary=summary.removesuffix("."),
        description=description or None,
        tags=[declared.tag],
        security=declared.security,
        parameters=parameters or None,
        requestBody=declared.body and _request_body(declared.body),
        responses={str(status): responses[status] for status in sorted(responses)},
    )


def _parameter(name: str, argument: Argument, location: str) -> JsonObject:
    schema = dict(argument.schema)
    description = schema.pop("description")
    return {
        "name": name,
        "in": location,
        "description": description,
        "required": argument.required,
        "schema": schema.get("anyOf", [schema])[0],  # a URL has only text, so "string or number" is a string
    }


def _request_body(body: Body) -> JsonObject:
    if inspect.isfunction(body.shape):
        schema = input_schema(body.shape)
        for name, argument in arguments_of(body.shape).items():
            if not argument.required:  # null stands for leaving it out
                schema["properties"][name] = argument.schema | {"type": [argument.schema["type"], "null"]}
    else:
        schema = schema_of(body.shape)
    return {"required": True, "content": {body.media_type: {"schema": schema}}}


def _response(spec: ResponseSpec, headers: JsonObject) -> JsonObject:
    return without_none(
        description=spec.description,
        headers={name: {"required": True, "schema": schema_of(kind)} for name, kind in headers.items()}
        or None,
        content={spec.media_type: {"schema": schema_of(spec.shape)}} if spec.shape else None,
    )


def _with_references(part: Any, schemas: JsonObject) -> Any:
    """Move titled schemas into `schemas`, and leave a $ref in their place."""
    if isinstance(part, list):
        return [_with_references(each, schemas) for each in part]
    if not isinstance(part, dict):
        return part
    copy = {name: _with_references(value, schemas) for name, value in part.items()}
    if not isinstance(copy.get("title"), str):
        return copy
    schemas[copy["title"]] = copy
    return {"$ref": f"#/components/schemas/{copy['title']}"}
