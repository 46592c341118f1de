"""Receiving a request's body within size and time limits, and reading it whatever its Content-Type."""

import json
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, NoReturn, TypeVar

from flask import abort, current_app, g, request
from werkzeug.exceptions import RequestEntityTooLarge

from app.limits import LARGE_UPLOADS, UPLOAD_DISK, Spool
from app.protocol.fields import has_more_values
from app.web.context import hold_for_request, hub
from app.web.slow_clients import read_in_time

MAX_BODY_BYTES = 256 * 1024
BODY_SECONDS, UPLOAD_SECONDS = 10, 60

_MAX_JSON_VALUES = 10_000

View = TypeVar("View", bound=Callable[..., Any])


def takes_upload(limit: int) -> Callable[[View], View]:
    """Mark a view as accepting a file upload of up to `limit` bytes."""

    def mark(view: View) -> View:
        view.upload_limit = limit  # type: ignore[attr-defined]
        return view

    return mark


def is_large_upload() -> bool:
    """Whether the request holds one of the few large-upload slots, and so must not wait on other hosts."""
    return "large_upload" in g


def read_body(limit: int, too_large: str | None = None) -> bytes:
    """Return the body, or raise 413 if it is over `limit` bytes."""
    # One byte more, because Werkzeug silently truncates a chunked body at the limit.
    request.max_content_length = limit + 1
    with suppress(RequestEntityTooLarge):
        if len(body := request.get_data(cache=False)) <= limit:
            return body
    raise RequestEntityTooLarge(too_large or f"The body can be {limit:,} bytes at most.")


def parse_json(body: bytes) -> Any:
    """Parse strict JSON. Raises ValueError if it is invalid, too deep or has too many values."""
    text = body.decode(json.detect_encoding(body), "surrogatepass")
    if has_more_values(text, _MAX_JSON_VALUES):
        raise ValueError("it holds too many values")
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def receive_body() -> None:
    """Spool the body. This hook runs first, so a request holds only its thread while the body arrives."""
    length = request.content_length
    if not length and "Transfer-Encoding" not in request.headers:
        return
    upload_limit = getattr(current_app.view_functions.get(request.endpoint or ""), "upload_limit", None)
    limit, seconds = (upload_limit, UPLOAD_SECONDS) if upload_limit else (MAX_BODY_BYTES, BODY_SECONDS)
    request.max_content_length = limit
    if length and length > limit:
        return  # reading it will raise 413
    body = Spool(UPLOAD_DISK, hub().settings.data_dir, MAX_BODY_BYTES + 1)
    hold_for_request(closing(body))
    try:
        read_in_time(request, limit + 1, seconds, body.write)
    except EOFError:
        abort(400, "The body broke off before its end.")
    except TimeoutError:
        allowed = f"It has {seconds:g} seconds, and less when the hub is busy."
        abort(408, f"The body did not arrive in time. {allowed}")
    if body.is_large:
        hold_for_request(LARGE_UPLOADS.slot())
        g.large_upload = True
    body.file.seek(0)
    request.environ["wsgi.input"] = body.file


def _refuse_constant(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
