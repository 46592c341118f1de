"""Holding a slot or a connection until a request's answer has been sent.

`Response.call_on_close` cannot do this: an error or a later hook may replace the response, and nobody
closes the one that was dropped.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import request
from werkzeug.wsgi import ClosingIterator

_HELD = "rssnetwork.held"


def hold_until_sent(resource: AbstractContextManager[object]) -> None:
    request.environ.setdefault(_HELD, ExitStack()).enter_context(resource)


def with_cleanup(app: WSGIApplication) -> WSGIApplication:
    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with ExitStack() as held:
            environ[_HELD] = held
            body = app(environ, start_response)
            if close := getattr(body, "close", None):
                held.callback(close)
            # The generator hides the body's `close`, which would skip the rest if it raised.
            return ClosingIterator((chunk for chunk in body), held.pop_all().close)

    return serve
