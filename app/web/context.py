"""Holding a slot or a connection until a request ends, or until its answer has been sent.

`Response.call_on_close` cannot do the second: an error or a later hook may replace the response, and nobody
closes the one that was dropped.

How a view reaches the hub and the database.
"""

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


class _Snapshot(session.Session):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._snapshots = hub().db.snapshots

    def get_bind(self, *args: Any, **kwargs: Any) -> Engine:
        return self._snapshots


db = SQLAlchemy(metadata=Base.metadata, session_options={"class_": _Snapshot})


def install_hub(app: Flask, hub: Hub) -> None:
    """From here on, whatever a request reads through the hub comes from the request's own session."""
    app.extensions["hub"] = hub
    hub.db.request_session = lambda: reads() if has_request_context() and hub_of(current_app) is hub else None


def hub_of(app: Flask) -> Hub:
    found: Hub = app.extensions["hub"]
    return found


def hub() -> Hub:
    return hub_of(current_app)


def reads() -> Session:
    """The request's read-only snapshot. Changes go through functions that take the hub."""
    return db.session()


def streamed_from_snapshot(response: Response) -> Response:
    """Keep the snapshot open until a response's body has been made, which is after its request has ended."""
    snapshot = reads()
    db.session.registry.clear()
    response.call_on_close(snapshot.close)  # the static export calls views directly
    hold_until_sent(snapshot)
    return response


def absolute(path: str) -> str:
    """Built from BASE_URL, never from the Host header."""
    return hub().settings.base_url + path
