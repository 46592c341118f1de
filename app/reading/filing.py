"""Subscriptions' titles and folders. A folder is only a path of names on each subscription."""

import json
from collections.abc import Sequence

from sqlalchemy import Text, bindparam, cast, select
from sqlalchemy.orm import Session

from app.models.reading import Subscription
from app.protocol.fields import clean, quoted
from app.reading.errors import Fault, ReadingError

MAX_TITLE, MAX_FOLDER_NAME, MAX_FOLDER_DEPTH = 200, 80, 8
SEPARATOR = " / "

_FOLDERS = select(cast(Subscription.folder, Text)).where(Subscription.user_id == bindparam("user")).distinct()


def tidy(text: str | None, limit: int) -> str | None:
    return clean(" ".join((text or "").split()))[:limit].strip() or None


def tidy_folder(names: Sequence[str]) -> list[str]:
    return [name for each in names if (name := tidy(each, MAX_FOLDER_NAME))][:MAX_FOLDER_DEPTH]


def folder_named(typed: str, known: Sequence[list[str]]) -> list[str]:
    """The path that "News / Local" means. A known folder is not split, even one called "Mac / iOS"."""
    text = " ".join(typed.split()) + SEPARATOR
    outer = [path for path in known if text.startswith(SEPARATOR.join(path) + SEPARATOR)]
    longest = max(outer, key=lambda path: len(SEPARATOR.join(path)), default=[])
    rest = text[len(SEPARATOR.join([*longest, ""])) :]
    return [*longest, *tidy_folder(rest.split(SEPARATOR))][:MAX_FOLDER_DEPTH]


def stored_folders(session: Session, user_id: int) -> dict[str, list[str]]:
    """Each path that a subscription has, by the JSON text that it is stored as."""
    return {text: json.loads(text) for text in session.connection().scalars(_FOLDERS, {"user": user_id})}


def folders_of(session: Session, user_id: int) -> list[list[str]]:
    """Every folder that holds a subscription, or holds a folder that does, in order."""
    paths = stored_folders(session, user_id).values()
    folders = {tuple(path[: depth + 1]) for path in paths for depth in range(len(path))}
    return sorted(map(list, folders), key=lambda path: [name.casefold() for name in path])


def find_folder(session: Session, user_id: int, typed: str) -> list[str]:
    known = folders_of(session, user_id)
    path = folder_named(typed, known)
    if path and path not in known:
        raise ReadingError(
            Fault.NOT_FOUND, f'You have no folder {quoted(typed)}. Join nested ones with "{SEPARATOR}".'
        )
    return path
