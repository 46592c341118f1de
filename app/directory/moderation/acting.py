"""What all of a moderator's actions share: their transaction, their typed text, and how they are refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.orm import Session

from app.directory.publish import publish_after_change
from app.directory.unsettled import any_unsettled
from app.errors import HubError
from app.hub import Hub
from app.protocol.fields import clean

MAX_REASON, MAX_NOTE = 1000, 4000


class ModerationError(HubError):
    """The request was incomplete or invalid."""


class CollisionError(ModerationError):
    """Someone else changed it first."""


@contextmanager
def moderating(hub: Hub) -> Iterator[Session]:
    """A write transaction, followed by the publish step if it changed what is ranked."""
    with hub.db.write() as session:
        yield session
        shares_changed = any_unsettled(session)
    if shares_changed:
        publish_after_change(hub)


def typed_text(text: str | None, what: str, limit: int) -> str | None:
    tidy = clean((text or "").replace("\r\n", "\n").replace("\t", " ")).strip()
    if len(tidy) > limit:
        raise ModerationError(f"The {what} has {len(tidy):,} characters; shorten it to {limit:,}.")
    return tidy or None
