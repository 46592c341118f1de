"""Moderators, and other people's accounts."""

from flask import Blueprint, abort, render_template, request, url_for
from flask.typing import ResponseReturnValue

from app.accounts.administration import add_moderator, issue_reset, set_disabled, set_moderator
from app.accounts.users import as_kept
from app.directory.moderation.lists import list_accounts
from app.web.admin.replies import done, moderator
from app.web.context import absolute, hub, reads
from app.web.parameters import field, page_number

blueprint = Blueprint("accounts", __name__, url_prefix="/accounts")


@blueprint.get("")
def page(**shown: str) -> str:
    text = as_kept(request.args.get("q", ""))[:64]
    moderators, others = list_accounts(reads(), text, page_number())
    return render_template("admin/accounts.html", moderators=moderators, page=others, text=text, **shown)


@blueprint.post("")
def change() -> ResponseReturnValue:
    name, verb = as_kept(field("name")), field("verb")
    if verb == "promote":
        secret = add_moderator(hub(), name, moderator())
        return _with_link(name, secret) if secret else done(f"{name} is now a moderator.")
    if verb == "reset":
        return _with_link(name, issue_reset(hub(), name, moderator()))
    if verb == "demote":
        set_moderator(hub(), name, False, moderator())
        return done(f"{name} is no longer a moderator.")
    if verb not in ("disable", "enable"):
        abort(400, "That cannot be done to an account.")
    set_disabled(hub(), name, verb == "disable", moderator())
    return done(f"{name} is {verb}d.")


def _with_link(name: str, secret: str) -> str:
    """Shown in this answer only, rather than carried through a redirect in a cookie."""
    return page(link_for=name, link=absolute(url_for("sign_in.reset", secret=secret)))
