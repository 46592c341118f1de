"""Helpers for the console's views: the acting moderator, and the responses to a change or a refusal."""

from flask import redirect, url_for
from flask.typing import ResponseReturnValue
from htmx_flask import request

from app.audit import Actor, Channel
from app.errors import HubError
from app.moderation.actions import CollisionError
from app.web.errors import error_response
from app.web.forms import NoticeButton, flash_notice
from app.web.parameters import field, local_path
from app.web.sessions import account


def moderator() -> Actor:
    return Actor(Channel.CONSOLE, account().name)


def typed_reason() -> str:
    """The typed reason, or else the chosen preset, which only script copies into the box."""
    return field("reason").strip() or field("preset")


def done(
    message: str, category: str = "message", button: NoticeButton | None = None, back: str | None = None
) -> ResponseReturnValue:
    """Flash a notice and redirect to the form's page. htmx follows the redirect and swaps the content."""
    flash_notice(message, category, button)
    return redirect(local_path(field("next"), back or url_for("admin.servers.queue")), 303)


def refusal(error: HubError) -> ResponseReturnValue:
    """Respond to a refused change. A conflict reloads the page; invalid input leaves it as typed."""
    if isinstance(error, CollisionError) and (field("next") or not request.htmx):
        return done(str(error), "problem")
    return error_response(409 if isinstance(error, CollisionError) else 422, "refused", str(error))
