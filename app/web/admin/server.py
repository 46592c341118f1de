"""One server in the console: all that is needed to decide on it, and what else can be done to it."""

from flask import Blueprint, abort, render_template
from flask.typing import ResponseReturnValue

from app.directory.browse.servers import find_server, public_warnings, troubled_feeds
from app.directory.moderation.decisions import add_note, clear_flag, request_crawl
from app.directory.moderation.review import crawl_progress, first_feeds, history_of, next_in_queue, people_of
from app.directory.moderation.wording import list_presets
from app.directory.registration.check import SAMPLE_FEEDS, sample_feeds
from app.directory.visibility import is_blocked, load_hidden
from app.models.directory import Server
from app.web.admin.replies import done, moderator
from app.web.context import hub, reads
from app.web.parameters import field, page_number, whole_number
from app.web.throttle import waiting_on

blueprint = Blueprint("server", __name__, url_prefix="/servers/<name>")


@blueprint.get("")
def page(name: str) -> str:
    server = _server(name)
    own, neighbours = history_of(reads(), server)
    return render_template(
        "admin/server.html",
        server=server,
        people=people_of(reads(), server, page_number()),
        hidden=load_hidden(reads()),
        blocked=is_blocked(reads(), name),
        warnings=public_warnings(reads(), server),
        feeds=troubled_feeds(reads(), server),
        history=own,
        neighbours=neighbours,
        presets=list_presets(reads()),
        next_pending=next_in_queue(reads(), server),
    )


@blueprint.get("/sample")
def sample(name: str) -> str:
    feeds = first_feeds(reads(), _server(name), SAMPLE_FEEDS)
    with waiting_on("registration", name):
        return render_template("admin/sample.html", name=name, samples=sample_feeds(hub(), feeds))


@blueprint.get("/crawl")
def crawl_status(name: str) -> str:
    server = _server(name)
    return render_template("admin/crawl_status.html", server=server, progress=crawl_progress(reads(), server))


@blueprint.post("/crawl")
def crawl(name: str) -> ResponseReturnValue:
    request_crawl(hub(), name, moderator())
    return done(f"{name} is next in line for the crawl.")


@blueprint.post("/notes")
def note(name: str) -> ResponseReturnValue:
    add_note(hub(), name, moderator(), field("note"))
    return done("Your note is saved. Only moderators see it.")


@blueprint.post("/unflag")
def unflag(name: str) -> ResponseReturnValue:
    clear_flag(hub(), name, moderator(), whole_number(field("revision")) or 0)
    return done(f"You cleared the flag on {name}.")


def _server(name: str) -> Server:
    found = find_server(reads(), name)
    return found or abort(404, "No such server is registered. The audit log may say why.")
