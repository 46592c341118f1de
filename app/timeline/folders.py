"""Subscription folders and titles. A folder has no row: it is a path of names on each subscription."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Text, bindparam, cast, select
from sqlalchemy.orm import Session

from app.feeds.errors import ErrorCode, FeedError
from app.hub import Hub
from app.models.timeline import PersonFollow, PrivateFeed, Subscription
from app.protocol.fields import clean, quoted

MAX_TITLE, MAX_FOLDER_NAME, MAX_FOLDER_DEPTH = 200, 80, 8
SEPARATOR = " / "

_FOLDERS = select(cast(Subscription.folder, Text)).where(Subscription.user_id == bindparam("user")).distinct()


def clean_name(text: str | None, limit: int) -> str | None:
    """Collapse whitespace, clean and truncate a title or name. None if nothing is left."""
    return clean(" ".join((text or "").split()))[:limit].strip() or None


def clean_folder(names: Sequence[str]) -> list[str]:
    return [name for each in names if (name := clean_name(each, MAX_FOLDER_NAME))][:MAX_FOLDER_DEPTH]


def parse_folder(typed: str, known: Sequence[list[str]]) -> list[str]:
    """Parse "News / Local" into a path. A known folder is not split, even one called "Mac / iOS"."""
    text = " ".join(typed.split()) + SEPARATOR
    prefixes = [path for path in known if text.startswith(SEPARATOR.join(path) + SEPARATOR)]
    longest = max(prefixes, key=lambda path: len(SEPARATOR.join(path)), default=[])
    rest = text[len(SEPARATOR.join([*longest, ""])) :]
    return [*longest, *clean_folder(rest.split(SEPARATOR))][:MAX_FOLDER_DEPTH]


def stored_folders(session: Session, user_id: int) -> dict[str, list[str]]:
    """The folder paths of an account's subscriptions, keyed by their stored JSON text."""
    return {text: json.loads(text) for text in session.connection().scalars(_FOLDERS, {"user": user_id})}


def folders_of(session: Session, user_id: int) -> list[list[str]]:
    """An account's folders, including parent folders, sorted by name."""
    paths = stored_folders(session, user_id).values()
    folders = {tuple(path[: depth + 1]) for path in paths for depth in range(len(path))}
    return sorted(map(list, folders), key=lambda path: [name.casefold() for name in path])


def find_folder(session: Session, user_id: int, typed: str) -> list[str]:
    known = folders_of(session, user_id)
    path = parse_folder(typed, known)
    if path and path not in known:
        raise FeedError(
            ErrorCode.NOT_FOUND, f'You have no folder {quoted(typed)}. Join nested ones with "{SEPARATOR}".'
        )
    return path


def rename_folder(hub: Hub, user_id: int, old: list[str], new: list[str]) -> None:
    """Rename a folder with its subfolders and their private feeds.

    Merging into an existing folder is refused, since a private feed's holder would then see more.
    """
    if not (old and new):
        raise FeedError(ErrorCode.BAD_REQUEST, "Choose a folder, and type its new name.")
    with hub.db.write() as session:
        rows: Sequence[Any] = [
            row
            for model in (Subscription, PrivateFeed)
            for row in session.scalars(select(model).where(model.user_id == user_id))
        ]
        moving = [row for row in rows if row.folder[: len(old)] == old]
        if not moving:
            raise FeedError(ErrorCode.NOT_FOUND, f"You no longer have a folder {_quoted_path(old)}.")
        clashes = [row for row in rows if row.folder[: len(new)] == new and row.folder[: len(old)] != old]
        if any(isinstance(row, Subscription) for row in clashes):
            raise FeedError(
                ErrorCode.BAD_REQUEST,
                f"You have a folder {_quoted_path(new)} already. To join the two, tick feeds and file them.",
            )
        if clashes:
            raise FeedError(
                ErrorCode.BAD_REQUEST,
                f"A secret address still shows the folder {_quoted_path(new)}. Revoke it first, or tick "
                "these feeds and file them there if it should show them.",
            )
        people = session.scalars(select(PersonFollow).filter_by(user_id=user_id))  # for their later feeds
        for row in [*moving, *(each for each in people if each.folder[: len(old)] == old)]:
            row.folder = [*new, *row.folder[len(old) :]]
            if len(row.folder) > MAX_FOLDER_DEPTH:
                raise FeedError(
                    ErrorCode.BAD_REQUEST, f"Folders can be nested {MAX_FOLDER_DEPTH} deep at most."
                )


def _quoted_path(path: list[str]) -> str:
    return quoted(SEPARATOR.join(path))
