"""How a view reaches the hub and the database."""

from typing import Any

from flask import Flask, Response, current_app, has_request_context
from flask_sqlalchemy import SQLAlchemy, session
from sqlalchemy import Engine
from sqlalchemy.orm import Session

from app.hub import Hub
from app.models.base import Base
from app.web.cleanup import hold_until_sent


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
