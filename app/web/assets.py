"""Static files under names that hold their content's hash, so that browsers may keep them for good."""

import mimetypes
from functools import cache
from hashlib import sha256
from importlib.resources import files

from flask import Blueprint, Response, abort

from app.web.headers import same_for_everyone

_YEAR = 365 * 86400

blueprint = Blueprint("assets", __name__)


@cache
def asset_files() -> dict[str, tuple[str, bytes]]:
    """Each file's public path and content, by its plain name."""
    found = {}
    for file in files("app").joinpath("static").iterdir():
        if file.is_file():
            content = file.read_bytes()
            found[file.name] = (f"/static/{sha256(content).hexdigest()[:10]}/{file.name}", content)
    return found


def asset_url(name: str) -> str:
    return asset_files()[name][0]


@blueprint.get("/static/<fingerprint>/<name>")
def static(fingerprint: str, name: str) -> Response:
    path, content = asset_files().get(name) or abort(404)
    response = Response(content, mimetype=mimetypes.guess_type(name)[0] or "text/plain")
    if path != f"/static/{fingerprint}/{name}":  # a page cached from before an upgrade
        return same_for_everyone(response)
    same_for_everyone(response, _YEAR).headers["Cache-Control"] += ", immutable"
    return response


@blueprint.get("/favicon.ico")
def favicon() -> Response:
    return same_for_everyone(Response(asset_files()["icon.svg"][1], mimetype="image/svg+xml"), 86400)
