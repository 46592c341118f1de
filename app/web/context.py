"""The request's context: the hub, its read-only database session, and the resources it holds."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response, current_app, g, has_request_context, request
from flask_sqlalchemy import SQLAlchemy, session
from sqlalchemy import Engine
from sqlalchemy.orm import Session
from werkzeug.wsgi import ClosingIterator

from app.db.base import Base
from app.hub import Hub

_HELD = "rssnetwork.held"  # environ key: the ExitStack that closes once the response is sent


class _SnapshotSession(session.Session):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._snapshots = hub().db.snapshots

    def get_bind(self, *args: Any, **kwargs: Any) -> Engine:
        return self._snapshots


db = SQLAlchemy(metadata=Base.metadata, session_options={"class_": _SnapshotSession})


def install_hub(app: Flask, hub: Hub) -> None:
    """Attach the hub to the app. During a request, the hub then reads through the request's session."""
    app.extensions["hub"] = hub
    hub.db.request_session = lambda: reads() if has_request_context() and hub_of(current_app) is hub else None


def hub_of(app: Flask) -> Hub:
    found: Hub = app.extensions["hub"]
    return found


def hub() -> Hub:
    return hub_of(current_app)


def reads() -> Session:
    """The request's read-only session. Writes go through functions that take the hub."""
    return db.session()


def streamed_from_snapshot(response: Response) -> Response:
    """Keep the read session open while a response's body is generated, after the request has ended."""
    snapshot = reads()
    db.session.registry.clear()
    response.call_on_close(snapshot.close)  # the static export calls views directly
    hold_until_sent(snapshot)
    return response


def absolute(path: str) -> str:
    """The absolute URL of a path, built from BASE_URL and never from the Host header."""
    return hub().settings.base_url + path


def install_cleanup(app: Flask) -> None:
    app.teardown_request(_release)
    app.wsgi_app = _with_cleanup(app.wsgi_app)  # type: ignore[method-assign, assignment]


def hold_for_request(resource: AbstractContextManager[object]) -> None:
    """Hold a resource until the response is ready, so that a slow client does not keep it."""
    g.setdefault("held", ExitStack()).enter_context(resource)


def hold_until_sent(resource: AbstractContextManager[object]) -> None:
    """Hold a resource until the response has been sent.

    `Response.call_on_close` cannot do this: an error or a later hook may replace the response, and nothing
    closes the dropped one.
    """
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
