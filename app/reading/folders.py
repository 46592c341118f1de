"""Renaming a folder. A folder is only a path on the rows that are in it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from app.hub import Hub
from app.models.reading import PersonFollow, PrivateFeed, Subscription
from app.protocol.fields import quoted
from app.reading.errors import Fault, ReadingError
from app.reading.filing import MAX_FOLDER_DEPTH, SEPARATOR


def rename_folder(hub: Hub, user_id: int, old: list[str], new: list[str]) -> None:
    """With its subfolders and their secret addresses. Merging would show an address's holder more."""
    if not (old and new):
        raise ReadingError(Fault.BAD_REQUEST, "Choose a folder, and type its new name.")
    with hub.db.write() as session:
        rows: Sequence[Any] = [
            row
            for model in (Subscription, PrivateFeed)
            for row in session.scalars(select(model).where(model.user_id == user_id))
        ]
        moving = [row for row in rows if row.folder[: len(old)] == old]
        if not moving:
            raise ReadingError(Fault.NOT_FOUND, f"You no longer have a folder {_named(old)}.")
        clashes = [row for row in rows if row.folder[: len(new)] == new and row.folder[: len(old)] != old]
        if any(isinstance(row, Subscription) for row in clashes):
            raise ReadingError(
                Fault.BAD_REQUEST,
                f"You have a folder {_named(new)} already. To join the two, tick feeds and file them.",
            )
        if clashes:
            raise ReadingError(
                Fault.BAD_REQUEST,
                f"A secret address still shows the folder {_named(new)}. Revoke it first, or tick these "
                "feeds and file them there if it should show them.",
            )
        people = session.scalars(select(PersonFollow).filter_by(user_id=user_id))  # for their later feeds
        for row in [*moving, *(each for each in people if each.folder[: len(old)] == old)]:
            row.folder = [*new, *row.folder[len(old) :]]
            if len(row.folder) > MAX_FOLDER_DEPTH:
                raise ReadingError(
                    Fault.BAD_REQUEST, f"Folders can be nested {MAX_FOLDER_DEPTH} deep at most."
                )


def _named(path: list[str]) -> str:
    return quoted(SEPARATOR.join(path))
