"""Static files under names that hold their content's hash, so that browsers may keep them for good.

What templates can call.
"""

import mimetypes
import re
import zlib
from collections.abc import MutableMapping
from datetime import datetime, timedelta
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from bleach.linkifier import Linker
from flask import Blueprint, Flask, Response, abort, request
from flask.templating import Environment
from markupsafe import Markup, escape

from app.accounts.passwords import SHORTEST_PASSWORD
from app.directory.browse.people import who_has_feeds
from app.formatting import counted, duration, size
from app.models.directory import Person
from app.protocol.json_types import timestamp
from app.protocol.urls import publisher_of
from app.settings import Settings
from app.web.context import absolute, hub, reads
from app.web.forms import form_nonce
from app.web.headers import same_for_everyone
from app.web.parameters import field
from app.web.personal import here, personal
from app.web.sessions import signed_in

blueprint = Blueprint("assets", __name__)


_YEAR = 365 * 86400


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


OUTBOUND = "nofollow ugc noopener"
_TONES = 8
_MINUTE = timedelta(minutes=1)
_TEXT_FIELDS = ("reason", "note", "rules", "text", "details", "target", "url", "title", "folder", "name")
# bleach's own pattern knows only old top-level domains, and takes "server.py" for one.
_WRITTEN_OUT = re.compile(r"\bhttps?://[^\s<>\"“”]+")


class Templates(Environment):
    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """A copy. Jinja's own ChainMap is slow to list, which it does for every render and import."""
        return {**self.globals, **(d or {})}


def install_templating(app: Flask, settings: Settings) -> None:
    environment = app.jinja_env
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.globals.update(
        settings=settings,
        absolute=absolute,
        asset=asset_url,
        now=lambda: hub().now(),
        signed_in=signed_in,
        personal=personal,
        with_feeds=lambda people: who_has_feeds(reads(), [person.id for person in people]),
        form_nonce=form_nonce,
        here=here,
        typed_text=_typed_text,
        with_query=_with_query,
        OUTBOUND=Markup(OUTBOUND),
        SHORTEST_PASSWORD=SHORTEST_PASSWORD,
    )
    environment.filters.update(
        ago=_ago,
        counted=counted,
        duration=duration,
        initial=_initial,
        linkified=_linkified,
        moment=_moment,
        page_of=_page_of,
        people=lambda number: counted(number, "person", "people"),
        period=lambda length: duration(length).removeprefix("1 "),  # as in "every day"
        play_time=_play_time,
        publisher=publisher_of,
        size=size,
        row_id=lambda name: f"row-{name.replace('.', '_')}",  # htmx takes a dot for a class
        tone=lambda name: zlib.crc32(name.encode()) % _TONES,
    )


def _with_query(path: str, keep: dict[str, object], **changes: object) -> str:
    """An address with only the given parameters, so that a visitor's own are never echoed."""
    query = urlencode({name: value for name, value in (keep | changes).items() if value}, doseq=True)
    return f"{path}?{query}" if query else path


def _typed_text() -> dict[str, str]:
    """For an error page to give back. A body that has not been parsed may never have arrived."""
    return {name: field(name) for name in _TEXT_FIELDS if field(name)} if "form" in vars(request) else {}


def _page_of(person: Person) -> str:
    return f"/people/{person.server.name}/{person.handle}"


def _as_time(value: datetime | str) -> datetime:
    return datetime.fromisoformat(value) if isinstance(value, str) else value


def _ago(value: datetime | str) -> Markup:
    moment = _as_time(value)
    gap = hub().now() - moment
    if abs(gap) < _MINUTE:
        return _time_element(moment, "just now")
    return _time_element(moment, f"in {duration(gap)}" if gap.days < 0 else f"{duration(gap)} ago")


def _moment(value: datetime | str) -> Markup:
    moment = _as_time(value)
    return _time_element(moment, f"{moment.day} {moment:%b %Y, %H:%M} UTC")


def _time_element(moment: datetime, words: str) -> Markup:
    """The words are the hub's own, and need no escaping."""
    stamp = timestamp(moment)
    return Markup(f'<time datetime="{stamp}" title="{stamp[:10]} {stamp[11:16]} UTC">{words}</time>')


def _play_time(seconds: int) -> str:
    hours, minutes = divmod(max(round(seconds / 60), 1), 60)
    return " ".join(f"{number} {unit}" for number, unit in ((hours, "h"), (minutes, "min")) if number)


def _initial(name: str) -> str:
    return next((character.upper()[0] for character in name if character.isalnum()), "·")


def _linkified(text: str) -> Markup:
    """For moderators' public reasons only: escaped first, then its web addresses become links."""
    linker = Linker(callbacks=[_mark_outbound], url_re=_WRITTEN_OUT)
    return Markup(linker.linkify(str(escape(text))))


def _mark_outbound(attributes: Any, new: bool = False) -> Any:
    return attributes | {(None, "rel"): OUTBOUND}
