"""The result of an account's latest OPML import, kept so that its page can be reloaded."""

from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.hub import Hub
from app.models.accounts import User
from app.protocol.fields import JsonObject
from app.protocol.times import timestamp
from app.words import clipped

_SKIPPED_KEPT = 200
_LONGEST_TEXT = 250


def keep_import_result(
    hub: Hub, user_id: int, added: int, made_https: int, skipped: list[JsonObject]
) -> None:
    result = {
        "at": timestamp(hub.now()),
        "added": added,
        "made_https": made_https,
        "skipped": len(skipped),
        "first_skipped": [
            {name: clipped(text, _LONGEST_TEXT) for name, text in each.items()}
            for each in skipped[:_SKIPPED_KEPT]
        ],
    }
    with hub.db.write() as session:
        session.execute(update(User).where(User.id == user_id).values(last_import=result))


def last_import_result(session: Session, user_id: int) -> dict[str, Any] | None:
    result: dict[str, Any] | None = session.scalar(select(User.last_import).where(User.id == user_id))
    return result
