"""Turning failures into helpful pages, or into `{error, reason}` for programs."""

import logging

from flask import Flask, Response, jsonify, make_response, render_template, request
from flask_wtf.csrf import CSRFError
from htmx_flask import request as htmx_request
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from werkzeug.exceptions import HTTPException, InternalServerError, ServiceUnavailable
from werkzeug.wrappers import Response as BaseResponse

from app.errors import BusyError
from app.models.failures import describe_failure, is_disk_full, is_outage
from app.protocol.fields import VERSION, clean
from app.reading.errors import Fault, ReadingError
from app.web.headers import is_for_programs
from app.web.sessions import signed_in, to_login

FAULT_STATUS = {
    Fault.BAD_REQUEST: 400,
    Fault.ROBOTS_DISALLOWED: 403,
    Fault.NO_FEED: 404,
    Fault.NOT_FOUND: 404,
    Fault.TOO_LARGE: 413,
    Fault.FETCH_FAILED: 502,
}
_CODES = {408: "timeout", 413: "too_large", 429: "rate_limited", 500: "internal_error", 503: "unavailable"}
_REASONS = {
    404: "There is nothing at this address.",
    405: "This address does not take that method.",
    413: "That is more than the hub accepts at once.",
    500: "Something went wrong in the hub. It has been logged.",
}

log = logging.getLogger(__name__)


def install_error_handlers(app: Flask) -> None:
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(CSRFError, _csrf_error)
    app.register_error_handler(ReadingError, _reading_error)
    app.register_error_handler(DBAPIError, _database_error)
    for busy in (BusyError, PoolTimeoutError):
        app.register_error_handler(busy, _busy)
    app.register_error_handler(Exception, _crash)


def error_response(status: int, code: str, reason: str) -> Response:
    if is_for_programs():
        if request.path.startswith("/oauth/"):  # RFC 6749, section 5.2
            code = "invalid_request" if status == 400 else code
            return make_response(jsonify(error=code, error_description=clean(reason)), status)
        # The protocol's documents all carry its version; the web-feed API is versioned in its path.
        version = {} if request.path.startswith("/v1/") else {"version": VERSION}
        return make_response(jsonify(**version, error=code, reason=clean(reason)), status)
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
    own_words = error.description != type(error).description
    reason = error.description if own_words else _REASONS.get(status, error.description)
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


def _reading_error(error: ReadingError) -> Response:
    return error_response(FAULT_STATUS[error.fault], error.fault, str(error))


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
    # The rule, not the path, which may hold a reset link's secret.
    log.error("%s %s crashed", request.method, request.url_rule, exc_info=error)
    return _http_error(InternalServerError())
