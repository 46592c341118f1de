"""Holding a slot or a connection until a request ends, or until its answer has been sent.

`Response.call_on_close` cannot do the second: an error or a later hook may replace the response, and nobody
closes the one that was dropped.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, g, request
from werkzeug.wsgi import ClosingIterator

_HELD = "rssnetwork.held"


def install_cleanup(app: Flask) -> None:
    app.teardown_request(_release)
    app.wsgi_app = _with_cleanup(app.wsgi_app)  # type: ignore[method-assign, assignment]


def hold_for_request(resource: AbstractContextManager[object]) -> None:
    """Until the answer is ready, so that a slow reader does not keep it."""
    g.setdefault("held", ExitStack()).enter_context(resource)


def hold_until_sent(resource: AbstractContextManager[object]) -> None:
    request.environ.setdefault(_HELD, ExitStack()).enter_context(resource)


def _release(_: BaseException | None) -> None:
    if held := g.pop("held", None):
        held.close()


def _with_cleanup(app: WSGIApplication) -> WSGIApplication:
    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with ExitStack() as held:
            environ[_HELD] = held
            body = app(environ, start_response)
            if close := getattr(body, "close", None):
                held.callback(close)
            # The generator hides the body's `close`, which would skip the rest if it raised.
            return ClosingIterator((chunk for chunk in body), held.pop_all().close)

    return serve
