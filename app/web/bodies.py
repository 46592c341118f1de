"""Receiving a request's body in time, and reading it whatever its Content-Type says."""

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

_MOST_VALUES = 10_000

View = TypeVar("View", bound=Callable[..., Any])


def takes_upload(limit: int) -> Callable[[View], View]:
    """Marks a view whose body may hold a file."""

    def mark(view: View) -> View:
        view.upload_limit = limit  # type: ignore[attr-defined]
        return view

    return mark


def is_large_upload() -> bool:
    """Such a request holds one of few slots, so it must not wait on other hosts."""
    return "large_upload" in g


def read_body(limit: int, too_large: str | None = None) -> bytes:
    # One byte more, because Werkzeug silently truncates a chunked body at the limit.
    request.max_content_length = limit + 1
    with suppress(RequestEntityTooLarge):
        if len(body := request.get_data(cache=False)) <= limit:
            return body
    raise RequestEntityTooLarge(too_large or f"The body can be {limit:,} bytes at most.")


def parse_json(body: bytes) -> Any:
    """Raises ValueError for anything but JSON."""
    text = body.decode(json.detect_encoding(body), "surrogatepass")
    if has_more_values(text, _MOST_VALUES):
        raise ValueError("it holds too many values")
    try:
        return json.loads(text, parse_constant=_refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def receive_body() -> None:
    """Before anything else, so that a request holds nothing but its thread while its body arrives."""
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


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
