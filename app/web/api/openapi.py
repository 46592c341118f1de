"""/openapi.json, which describes every JSON route."""

from typing import Any

from flask import Blueprint, Response, jsonify

from app import __version__
from app.protocol.fields import JsonObject
from app.settings import Settings
from app.web.context import hub
from app.web.headers import CONSENT_PATH, same_for_everyone
from app.web.oauth.scopes import READ, WRITE

_TAGS = {
    "Directory": "The network's servers, people and articles, as documents that anyone may cache.",
    "Registration": "How a reader server joins and leaves.",
    "Web feeds": "Previews, and the feeds that an account follows.",
    "MCP": "The Model Context Protocol over Streamable HTTP, with no sessions.",
    "OAuth": "How an app gets a token for /me/mcp, with its user's consent.",
    "Hub": "The hub itself.",
}

blueprint = Blueprint("openapi", __name__)


@blueprint.get("/openapi.json")
def document() -> Response:
    return same_for_everyone(jsonify(describe(hub().settings)))


def describe(settings: Settings) -> JsonObject:
    from app.web.api import directory_paths, feed_paths, oauth_paths  # only now: they derive every schema

    schemas: JsonObject = {}
    paths = _with_references(directory_paths.PATHS | feed_paths.PATHS | oauth_paths.PATHS, schemas)
    token = {"type": "http", "scheme": "bearer", "description": f"Made at {settings.base_url}/account."}
    flow = {
        "authorizationUrl": settings.base_url + CONSENT_PATH,
        "tokenUrl": f"{settings.base_url}/oauth/token",
        "scopes": {READ: "Read feeds and their items.", WRITE: "Also follow, unfollow and import."},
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
        "tags": [{"name": name, "description": about} for name, about in _TAGS.items()],
        "paths": paths,
        "components": {"schemas": dict(sorted(schemas.items())), "securitySchemes": schemes},
    }


def _with_references(part: Any, schemas: JsonObject) -> Any:
    """Moves titled schemas into `schemas`. MCP tools keep them inline, as not every client follows $ref."""
    if isinstance(part, list):
        return [_with_references(each, schemas) for each in part]
    if not isinstance(part, dict):
        return part
    copy = {name: _with_references(value, schemas) for name, value in part.items()}
    if not isinstance(copy.get("title"), str):
        return copy
    schemas[copy["title"]] = copy
    return {"$ref": f"#/components/schemas/{copy['title']}"}
