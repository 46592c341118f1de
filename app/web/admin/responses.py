"""What the console's views share: who is acting, and how a change or a refusal is answered."""

from flask import redirect, url_for
from flask.typing import ResponseReturnValue
from htmx_flask import request

from app.audit import Actor, Channel
from app.errors import HubError
from app.moderation.actions import CollisionError
from app.web.errors import error_response
from app.web.forms import Offer, tell
from app.web.parameters import field, local_path
from app.web.sessions import account


def moderator() -> Actor:
    return Actor(Channel.CONSOLE, account().name)


def typed_reason() -> str:
    """Script copies a chosen preset into the box. Without script, the preset stands in for an empty one."""
    return field("reason").strip() or field("preset")


def done(
    message: str, category: str = "message", offer: Offer | None = None, back: str | None = None
) -> ResponseReturnValue:
    """Back to the page that the form was on. htmx follows the redirect and swaps the page's content."""
    tell(message, category, offer)
    return redirect(local_path(field("next"), back or url_for("admin.servers.queue")), 303)


def refusal(error: HubError) -> ResponseReturnValue:
    """After a conflict the page is reloaded. After invalid input it stays as typed."""
    if isinstance(error, CollisionError) and (field("next") or not request.htmx):
        return done(str(error), "problem")
    return error_response(409 if isinstance(error, CollisionError) else 422, "refused", str(error))
