"""Error handlers: an HTML page for browsers, and `{error, reason}` JSON for programs."""

import logging
from typing import Annotated

from flask import Flask, Response, make_response, render_template, request
from flask_wtf.csrf import CSRFError
from htmx_flask import request as htmx_request
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from werkzeug.exceptions import HTTPException, InternalServerError, ServiceUnavailable
from werkzeug.wrappers import Response as BaseResponse

from app.db.database import describe_failure, is_disk_full, is_outage
from app.errors import BusyError
from app.feeds.errors import ErrorCode, FeedError
from app.protocol.fields import VERSION, Version, clean
from app.protocol.json_types import Shape, about
from app.sharing.checks import SharingError
from app.web.headers import is_for_programs
from app.web.operations import json_response
from app.web.sessions import signed_in, to_login

ERROR_STATUS = {
    ErrorCode.BAD_REQUEST: 400,
    ErrorCode.ROBOTS_DISALLOWED: 403,
    ErrorCode.NO_FEED: 404,
    ErrorCode.NOT_FOUND: 404,
    ErrorCode.TOO_LARGE: 413,
    ErrorCode.FETCH_FAILED: 502,
}
_CODES = {408: "timeout", 413: "too_large", 429: "rate_limited", 500: "internal_error", 503: "unavailable"}
_REASONS = {
    404: "There is nothing at this address.",
    405: "This address does not take that method.",
    413: "That is more than the hub accepts at once.",
    500: "Something went wrong in the hub. It has been logged.",
}

log = logging.getLogger(__name__)


class Error(Shape, kw_only=True):
    error: Annotated[str, about("A code that programs can rely on.")]
    reason: Annotated[str, about("The cause, for people.")]


class ProtocolError(Error):
    version: Version


class OAuthError(Shape, rename=None):
    error: str
    error_description: str | None = None


def install_error_handlers(app: Flask) -> None:
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(CSRFError, _csrf_error)
    app.register_error_handler(FeedError, _feed_error)
    app.register_error_handler(SharingError, _sharing_error)
    app.register_error_handler(DBAPIError, _database_error)
    for busy in (BusyError, PoolTimeoutError):
        app.register_error_handler(busy, _busy)
    app.register_error_handler(Exception, _crash)


def error_shape(path: str, code: str, reason: str) -> Shape:
    """The JSON error body in the format that a path uses."""
    if path.startswith("/oauth/"):  # RFC 6749, section 5.2
        return OAuthError(code, reason)
    if path.startswith("/v1/"):  # versioned in its path, whereas the protocol's documents carry a version
        return Error(error=code, reason=reason)
    return ProtocolError(VERSION, error=code, reason=reason)


def error_response(status: int, code: str, reason: str) -> Response:
    """An error as JSON, an htmx notice or a full page, whichever suits the request."""
    if is_for_programs():
        code = "invalid_request" if status == 400 and request.path.startswith("/oauth/") else code
        return json_response(error_shape(request.path, code, clean(reason)), status)
    if htmx_request.htmx:
        response = make_response(
            render_template("parts/notice.html", category="problem", message=reason), status
        )
        response.headers.update(
            {"HX-Retarget": "#notices", "HX-Reswap": "innerHTML", "HX-Reselect": ".notice"}
        )
        return response
    return make_response(render_template("error.html", status=status, reason=reason), status)


def _http_error(error: HTTPException) -> Response:
    status = error.code or 500
    is_custom = error.description != type(error).description
    reason = error.description if is_custom else _REASONS.get(status, error.description)
    response = error_response(
        status, _CODES.get(status, error.name.lower().replace(" ", "_")), reason or error.name
    )
    response.headers.extend((name, value) for name, value in error.get_headers() if name != "Content-Type")
    return response


def _csrf_error(error: CSRFError) -> BaseResponse:
    # An expired session loses its CSRF token, and signing in again fixes that.
    if request.blueprint not in (None, "sign_in") and not signed_in():
        return to_login()
    return error_response(
        400, "bad_request", "This form has expired, and nothing was changed. Reload the page and try again."
    )


def _feed_error(error: FeedError) -> Response:
    return error_response(ERROR_STATUS[error.code], error.code, str(error))


def _sharing_error(error: SharingError) -> Response:
    return error_response(error.status.value, error.status.name.lower(), str(error))


def _busy(error: Exception) -> Response:
    reason = (
        "The hub is too busy just now. Try again shortly."
        if isinstance(error, PoolTimeoutError)
        else str(error)
    )
    return _http_error(ServiceUnavailable(reason, retry_after=5))


def _database_error(error: DBAPIError) -> Response:
    if not is_outage(error):
        return _crash(error)
    log.error("%s", describe_failure(error))
    cause = "The hub's disk is full" if is_disk_full(error) else "The hub's database is not available"
    return _http_error(
        ServiceUnavailable(f"{cause}, so nothing was changed. Try again later.", retry_after=60)
    )


def _crash(error: Exception) -> Response:
    # Log the URL rule, not the path, which may hold a reset link's secret.
    log.error("%s %s crashed", request.method, request.url_rule, exc_info=error)
    return _http_error(InternalServerError())
