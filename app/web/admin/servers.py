"""The console's review queue, decisions on servers and profiles, and each server's own page."""

from flask import Blueprint, abort, make_response, redirect, render_template, request
from flask.typing import ResponseReturnValue
from htmx_flask import request as htmx_request

from app.directory.browse.servers import failing_feeds, find_server, network_totals, public_warnings
from app.directory.registration.check import SAMPLE_FEEDS, sample_feeds
from app.directory.state_machine import State
from app.directory.visibility import is_blocked, load_hidden
from app.models.directory import Server
from app.moderation.actions import ModerationError, moderator_transaction
from app.moderation.decisions import DECISIONS, Ruling, add_note, clear_flag, decide_each, request_crawl
from app.moderation.profiles import VERBS, decide_profile, list_profiles
from app.moderation.review import (
    crawl_progress,
    first_feeds,
    history_by_name,
    history_of,
    list_for_review,
    next_in_queue,
    people_of,
    read_live,
    review_rows,
)
from app.moderation.rules import list_presets
from app.sharing.own_server import own_server
from app.web.admin.responses import done, moderator, typed_reason
from app.web.context import hub, reads
from app.web.forms import join_names
from app.web.parameters import choice, field, local_path, page_number, whole_number
from app.web.rate_limits import waiting_on

VIEWS = (State.PENDING, "flagged", State.LISTED, State.REJECTED, State.SUSPENDED, State.DELISTED)
_MAX_SELECTED = 200
_MAX_COLLISIONS_SHOWN = 3

blueprint = Blueprint("servers", __name__)


@blueprint.get("")
def queue() -> str:
    view, text = choice("view", VIEWS, State.PENDING), request.args.get("q", "").strip()[:253]
    rows = list_for_review(reads(), view, text, page_number())
    return render_template(
        "admin/queue.html",
        page=rows,
        profiles=list_profiles(reads(), view, text, page_number("profiles")),
        view=view,
        views=VIEWS,
        text=text,
        presets=list_presets(reads()),
        any_listed=bool(rows.items or network_totals(reads()).servers),
    )


@blueprint.post("/decide")
def decide() -> ResponseReturnValue:
    verb, seen = field("verb"), _seen_servers()
    if verb not in DECISIONS:
        abort(400, "That is not a decision.")
    ruling = Ruling(verb, moderator(), typed_reason(), field("note"))
    outcomes = decide_each(hub(), ruling, seen)

    decided = [name for name, collision in outcomes.items() if collision is None]
    collisions = [str(collision) for collision in outcomes.values() if collision]
    sentences = collisions[:_MAX_COLLISIONS_SHOWN]
    if decided:
        sentences.insert(0, f"You {DECISIONS[verb].action} {join_names(decided)}.")
    if unlisted := collisions[_MAX_COLLISIONS_SHOWN:]:
        sentences.append(f"{len(unlisted)} more had changed too, and were left as they are.")
    message, category = " ".join(sentences), "problem" if collisions else "message"

    in_rows, has_text = htmx_request.htmx and field("rows"), ruling.reason or ruling.note
    # Script keeps what was typed in the page. Without it, the text has to come back in the response.
    if not in_rows and not (collisions and has_text and not htmx_request.htmx):
        return done(message, category)
    rows = review_rows(reads(), list(seen))
    decision = DECISIONS[verb]
    html = render_template(
        "admin/decided.html" if in_rows else "admin/not_decided.html",
        rows=rows,
        names=seen,
        ruling=ruling,
        decided=decided,
        retryable=[
            name
            for name, row in rows.items()
            if outcomes[name] and decision.needs_reason and row.server.state in decision.before
        ],
        back=local_path(field("next"), "/admin"),
        category=category,
        message=message,
        presets=list_presets(reads()),
    )
    return make_response(html, 200 if decided and in_rows else 409)


@blueprint.post("/profiles/<handle>")
def decide_on_profile(handle: str) -> ResponseReturnValue:
    if (verb := field("verb")) not in VERBS:
        abort(400, "That is not a decision.")
    ruling = Ruling(verb, moderator(), typed_reason(), field("note"))
    with moderator_transaction(hub()) as session:
        decide_profile(session, hub(), ruling, handle, whole_number(field("revision")) or 0)
    return done(f"You {DECISIONS[verb].action} {handle}.")


@blueprint.get("/servers/<name>")
def server_page(name: str) -> ResponseReturnValue:
    if find_server(reads(), name) is None and (history := history_by_name(reads(), name)):
        return render_template("admin/server_gone.html", name=name, history=history)
    if (own_row := own_server(reads())) and own_row.name == name:
        return redirect("/admin?view=listed#profiles")
    server = _server(name)
    own, domain_history = history_of(reads(), server)
    return render_template(
        "admin/server.html",
        server=server,
        is_erased=_is_erased(server),
        people=people_of(reads(), server, page_number()),
        hidden=load_hidden(reads()),
        blocked=is_blocked(reads(), name),
        warnings=public_warnings(reads(), server),
        feeds=failing_feeds(reads(), server),
        history=own,
        domain_history=domain_history,
        presets=list_presets(reads()),
        next_pending=next_in_queue(reads(), server),
    )


@blueprint.get("/servers/<name>/sample")
def sample(name: str) -> str:
    """Fetch a sample of a server's feeds, and its documents too if they have been erased."""
    server = _server(name)
    erased, feeds = _is_erased(server), first_feeds(reads(), server, SAMPLE_FEEDS)
    with waiting_on("registration", name):
        live = read_live(hub(), name) if erased else None
        samples = live.samples if live else sample_feeds(hub(), feeds)
    return render_template("admin/sample.html", name=name, live=live, samples=samples)


@blueprint.get("/servers/<name>/crawl")
def crawl_status(name: str) -> str:
    """The status fragment that htmx polls. `page` names a page to reload when the crawl is over."""
    server = _server(name)
    return render_template(
        "admin/crawl_status.html",
        server=server,
        progress=crawl_progress(reads(), server),
        page=local_path(request.args.get("page"), ""),
    )


@blueprint.post("/servers/<name>/crawl")
def crawl(name: str) -> ResponseReturnValue:
    if until := request_crawl(hub(), name, moderator()):
        return done(
            f"{name} asked to be left alone until {until:%Y-%m-%d at %H:%M} UTC, so the crawl must wait."
        )
    return done(f"You asked for a crawl of {name}.")


@blueprint.post("/servers/<name>/notes")
def note(name: str) -> ResponseReturnValue:
    add_note(hub(), name, moderator(), field("note"))
    return done(f"Your note on {name} is saved. Only moderators see it.")


@blueprint.post("/servers/<name>/unflag")
def unflag(name: str) -> ResponseReturnValue:
    clear_flag(hub(), name, moderator(), whole_number(field("revision")) or 0)
    return done(f"You cleared the flag on {name}.")


def _seen_servers() -> dict[str, int]:
    """The selected servers, sent as NAME:REVISION so that a decision applies to what the moderator saw."""
    pairs = (value.replace("\0", "").rpartition(":") for value in request.form.getlist("server"))
    seen = {name: whole_number(revision) or 0 for name, _, revision in pairs}
    if not 0 < len(seen) <= _MAX_SELECTED:
        raise ModerationError(f"Select between one and {_MAX_SELECTED} servers first.")
    return seen


def _is_erased(server: Server) -> bool:
    """Whether a server's people are erased, as on suspension. They stay so if it returns to the queue."""
    return server.state not in (State.LISTED, State.DELISTED) and not server.validators


def _server(name: str) -> Server:
    found = find_server(reads(), name)
    return (
        found
        if found and not found.local
        else abort(404, "No such server is registered. The audit log may say why.")
    )
