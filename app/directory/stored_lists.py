"""Small lists that the publish step stores whole, as rows of `documents`."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.directory.listings import later_than
from app.models.base import EPOCH, begins_with
from app.models.directory import Document
from app.protocol.json_types import to_json

TOPICS, FEATURED, LANGUAGES, LOCKSTEP = "topics", "featured", "languages", "lockstep"


def store_lists(session: Session, name: str, by_language: Mapping[str, list[Any]], now: datetime) -> None:
    """The empty language is all of them. One that has gone keeps an empty list, so that its date moves."""
    contents = {_name(name, code): ",".join(map(to_json, items)) for code, items in by_language.items()}
    for document in session.scalars(select(Document).where(begins_with(Document.name, name))).all():
        content = contents.pop(document.name, "")
        if document.content != content:
            document.content, document.updated_at = content, later_than(document.updated_at, now)
    session.add_all(Document(name=new, updated_at=now, content=content) for new, content in contents.items())


def stored_text(session: Session, name: str, language: str = "") -> tuple[str, datetime]:
    """The items as JSON, without the brackets, and when they last changed."""
    if document := session.get(Document, _name(name, language)):
        return document.content or "", document.updated_at
    # It has always been empty, so the oldest date that the hub has will do.
    return "", session.scalar(select(func.min(Document.updated_at))) or EPOCH


def stored_list(session: Session, name: str, language: str = "") -> list[Any]:
    items: list[Any] = json.loads(f"[{stored_text(session, name, language)[0]}]")
    return items


def _name(name: str, language: str) -> str:
    return f"{name}/{language}" if language else name
