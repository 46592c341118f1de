"""The Jinja environment with its globals and filters, and the static files that templates link to.

A static file's URL holds a hash of its content, so browsers may cache it for ever.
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
from urllib.parse import quote, urlencode

from bleach.linkifier import Linker
from flask import Blueprint, Flask, Response, abort, g, request
from flask.templating import Environment
from markupsafe import Markup, escape

from app.accounts.passwords import SHORTEST_PASSWORD
from app.directory.browse.people import ids_with_feeds
from app.directory.browse.servers import has_unread_feeds
from app.directory.visibility import load_hidden
from app.formatting import counted, date_and_time, duration, size
from app.models.directory import Person
from app.parsing.alerts import terms
from app.protocol.article_key import key_of
from app.protocol.fields import without_none
from app.protocol.json_types import timestamp, to_json
from app.protocol.urls import publisher_of
from app.settings import Settings
from app.web.context import absolute, hub, reads
from app.web.forms import form_nonce
from app.web.headers import same_for_everyone
from app.web.host_names import readable_host
from app.web.parameters import field
from app.web.personal import here, personal
from app.web.sessions import signed_in

OUTBOUND = "nofollow ugc noopener"

_YEAR_SECONDS = 365 * 86400
_TONES = 8  # avatar colours in site.css
_MINUTE = timedelta(minutes=1)
_TEXT_FIELDS = (
    "reason",
    "note",
    "rules",
    "text",
    "details",
    "target",
    "url",
    "title",
    "folder",
    "name",
    "remark",
    "bio",
    "sites",
)
# bleach's own pattern knows only old top-level domains, and takes "server.py" for one.
_URL_IN_TEXT = re.compile(r"\bhttps?://[^\s<>\"“”]+")

blueprint = Blueprint("assets", __name__)


class Templates(Environment):
    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """Return a plain dict. Jinja's own ChainMap is slow to list, and every render and import lists it."""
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
        with_feeds=lambda people: ids_with_feeds(reads(), [person.id for person in people]),
        form_nonce=form_nonce,
        here=here,
        share_link=_share_link if settings.sharing != "off" else lambda *_: "",
        hidden_now=lambda: load_hidden(reads()),
        has_unread_feeds=lambda server: has_unread_feeds(reads(), server),
        typed_text=_typed_text,
        with_query=_with_query,
        OUTBOUND=Markup(OUTBOUND),
        SHORTEST_PASSWORD=SHORTEST_PASSWORD,
    )
    environment.filters.update(
        ago=_ago,
        alert_terms=terms,
        counted=counted,
        duration=duration,
        host=readable_host,
        article_key=key_of,
        initial=_initial,
        linkified=_linkified,
        moment=_moment,
        page_of=_page_of,
        people=lambda number: counted(number, "person", "people"),
        period=lambda length: duration(length).removeprefix("1 "),  # as in "every day"
        play_time=_play_time,
        publisher=lambda url: readable_host(publisher_of(url)),
        size=size,
        row_id=lambda name: f"row-{name.replace('.', '_')}",  # htmx takes a dot for a class
        tone=lambda name: zlib.crc32(name.encode()) % _TONES,
    )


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
    same_for_everyone(response, _YEAR_SECONDS).headers["Cache-Control"] += ", immutable"
    return response


@blueprint.get("/favicon.ico")
def favicon() -> Response:
    return same_for_everyone(Response(asset_files()["icon.svg"][1], mimetype="image/svg+xml"), 86400)


@blueprint.get("/manifest.webmanifest")
def manifest() -> Response:
    """Lets a phone install the site, which then offers it in the share sheet."""
    settings = hub().settings
    target = {
        "action": "/share",
        "method": "GET",
        "params": {name: name for name in ("url", "title", "text")},
    }
    described = without_none(
        name=settings.site_name,
        start_url="/",
        display="minimal-ui",
        background_color="#fbf9f5",
        icons=[{"src": asset_url("icon.png"), "sizes": "512x512", "type": "image/png"}],
        share_target=target if settings.sharing != "off" else None,
    )
    return same_for_everyone(Response(to_json(described), mimetype="application/manifest+json"))


def _share_link(url: str, id: str, title: str | None = None, css_class: str = "share") -> Markup:
    """A card's link to the share form, which comes back to the card. It is the same for every visitor."""
    back = g.get("share_back") or g.setdefault("share_back", quote(here()))
    episode = f"&amp;title={quote(title)}" if title else ""
    address = f"/share?url={quote(url)}{episode}&amp;next={back}%23a-{quote(id)}"
    return Markup(f'<a class="{css_class}" href="{address}" rel="nofollow">Share</a>')


def _with_query(path: str, params: dict[str, object], **changes: object) -> str:
    """A URL with only the given parameters, so that a visitor's own are never echoed."""
    query = urlencode({name: value for name, value in (params | changes).items() if value}, doseq=True)
    return f"{path}?{query}" if query else path


def _typed_text() -> dict[str, str]:
    """The form's text fields, for an error page to show. An unparsed body is skipped: it may never arrive."""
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
    return _time_element(moment, date_and_time(moment))


def _time_element(moment: datetime, words: str) -> Markup:
    """A <time> element. `words` comes from the hub, so it is not escaped."""
    stamp = timestamp(moment)
    return Markup(f'<time datetime="{stamp}" title="{stamp[:10]} {stamp[11:16]} UTC">{words}</time>')


def _play_time(seconds: int) -> str:
    hours, minutes = divmod(max(round(seconds / 60), 1), 60)
    return " ".join(f"{number} {unit}" for number, unit in ((hours, "h"), (minutes, "min")) if number)


def _initial(name: str) -> str:
    return next((character.upper()[0] for character in name if character.isalnum()), "·")


def _linkified(text: str) -> Markup:
    """Escape text and turn its URLs into links. For moderators' public reasons only."""
    linker = Linker(callbacks=[_mark_outbound], url_re=_URL_IN_TEXT)
    return Markup(linker.linkify(str(escape(text))))


def _mark_outbound(attributes: Any, new: bool = False) -> Any:
    return attributes | {(None, "rel"): OUTBOUND}
