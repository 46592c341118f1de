"""What the hub publishes as a reader server: its record, profile, roster and people's feeds."""

from collections.abc import Iterator

from flask import Blueprint, Response, abort, redirect
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from app.directory.browse.servers import listed_at
from app.directory.state_machine import State
from app.models.directory import Server
from app.models.sharing import LocalProfile
from app.protocol.fields import JsonObject
from app.protocol.json_types import to_json
from app.sharing import own_server
from app.web.context import hub, reads, streamed_from_snapshot
from app.web.headers import is_not_modified, same_for_everyone
from app.web.operations import document
from app.web.views.directory import visible_person

_NOT_YET = {404: "`not_found`: nobody has shared on the hub itself, or that is switched off."}

blueprint = Blueprint("own_server", __name__)


@blueprint.get("/.well-known/rssnetwork.json")
@document("getOwnRecord", dict, "Sharing", errors=_NOT_YET)
def record() -> Response:
    """The hub's own registration record, by which another hub can list it."""
    server = _listed()
    if not own_server.can_join_other_hubs(server):
        abort(404, "This hub’s address is not https on a DNS name, so other hubs cannot list it.")
    return _send(own_server.record_document(server))


@blueprint.get("/server.json")
@document("getOwnProfile", dict, "Sharing", errors=_NOT_YET)
def profile() -> Response:
    """The hub's own server profile."""
    return _send(own_server.profile_document(_listed()))


@blueprint.get("/shares/shares.json")
@document("getOwnRoster", dict, "Sharing", errors=_NOT_YET)
def roster() -> Response:
    """The people who share on the hub itself."""
    server, session = _listed(), reads()
    changed_at = listed_at(session, server) or server.state_since

    def body() -> Iterator[bytes]:
        yield to_json(own_server.roster_document(session, server, changed_at)).encode()

    response = same_for_everyone(Response(body(), mimetype="application/json"))
    return response if is_not_modified(response, changed_at) else streamed_from_snapshot(response)


@blueprint.get("/shares/<handle>/<basename>.xml")
def feed(handle: str, basename: str) -> Response:
    server = _listed()
    if basename in (each.basename for each in visible_person(server.name, handle).feeds):
        for owner in reads().scalars(select(LocalProfile).where(LocalProfile.handle == handle)).all():
            if content := own_server.feed_document(reads(), server, owner, basename):
                return same_for_everyone(Response(content, mimetype="application/rss+xml"))
    return abort(404, "They have no such feed.")


@blueprint.get("/shares/<handle>/saved.html")
def page(handle: str) -> ResponseReturnValue:
    server = _listed()
    return redirect(f"/people/{server.name}/{visible_person(server.name, handle).handle}")


def _listed() -> Server:
    server = own_server.own_server(reads())
    if server is None or server.state != State.LISTED or hub().settings.sharing == "off":
        abort(404, "Nobody shares on this hub itself.")
    return server


def _send(content: JsonObject) -> Response:
    return same_for_everyone(Response(to_json(content), mimetype="application/json"))
