"""Reading a request's body, whatever its Content-Type says."""

import json
from contextlib import suppress
from typing import Any, NoReturn

from flask import request
from werkzeug.exceptions import RequestEntityTooLarge


def read_body(limit: int, too_large: str | None = None) -> bytes:
    # One byte more, because Werkzeug cuts a chunked body at the limit without a word.
    request.max_content_length = limit + 1
    with suppress(RequestEntityTooLarge):
        if len(body := request.get_data(cache=False)) <= limit:
            return body
    raise RequestEntityTooLarge(too_large or f"The body can be {limit:,} bytes at most.")


def parse_json(body: bytes) -> Any:
    """Raises ValueError for anything but JSON."""
    try:
        return json.loads(body, parse_constant=_refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
