"""One server in the console: all that is needed to decide on it, and what else can be done to it."""

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

from app.directory.browse.servers import find_server, public_warnings, troubled_feeds
from app.directory.moderation.decisions import add_note, clear_flag, request_crawl
from app.directory.moderation.inspection import read_live
from app.directory.moderation.review import (
    crawl_progress,
    first_feeds,
    history_by_name,
    history_of,
    next_in_queue,
    people_of,
)
from app.directory.moderation.wording import list_presets
from app.directory.registration.check import SAMPLE_FEEDS, sample_feeds
from app.directory.states import State
from app.directory.visibility import is_blocked, load_hidden
from app.models.directory import Server
from app.web.admin.replies import done, moderator
from app.web.context import hub, reads
from app.web.parameters import field, local_path, page_number, whole_number
from app.web.throttle import waiting_on

blueprint = Blueprint("server", __name__, url_prefix="/servers/<name>")


@blueprint.get("")
def page(name: str) -> str:
    if find_server(reads(), name) is None and (history := history_by_name(reads(), name)):
        return render_template("admin/server_gone.html", name=name, history=history)
    server = _server(name)
    own, neighbours = history_of(reads(), server)
    return render_template(
        "admin/server.html",
        server=server,
        is_erased=_is_erased(server),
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
    """The documents are read too, if they are no longer stored."""
    server = _server(name)
    erased, feeds = _is_erased(server), first_feeds(reads(), server, SAMPLE_FEEDS)
    with waiting_on("registration", name):
        live = read_live(hub(), name) if erased else None
        samples = live.samples if live else sample_feeds(hub(), feeds)
    return render_template("admin/sample.html", name=name, live=live, samples=samples)


@blueprint.get("/crawl")
def crawl_status(name: str) -> str:
    """`page` is one to load again when the crawl is over."""
    server = _server(name)
    return render_template(
        "admin/crawl_status.html",
        server=server,
        progress=crawl_progress(reads(), server),
        page=local_path(request.args.get("page"), ""),
    )


@blueprint.post("/crawl")
def crawl(name: str) -> ResponseReturnValue:
    if until := request_crawl(hub(), name, moderator()):
        return done(
            f"{name} asked to be left alone until {until:%Y-%m-%d at %H:%M} UTC, so the crawl must wait."
        )
    return done(f"You asked for a crawl of {name}.")


@blueprint.post("/notes")
def note(name: str) -> ResponseReturnValue:
    add_note(hub(), name, moderator(), field("note"))
    return done(f"Your note on {name} is saved. Only moderators see it.")


@blueprint.post("/unflag")
def unflag(name: str) -> ResponseReturnValue:
    clear_flag(hub(), name, moderator(), whole_number(field("revision")) or 0)
    return done(f"You cleared the flag on {name}.")


def _is_erased(server: Server) -> bool:
    """A suspended server's people are, and stay so if it returns to the queue."""
    return server.state not in (State.LISTED, State.DELISTED) and not server.validators


def _server(name: str) -> Server:
    found = find_server(reads(), name)
    return found or abort(404, "No such server is registered. The audit log may say why.")
