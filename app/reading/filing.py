"""Follows' names and folders, and changing many follows at once."""

from collections.abc import Collection, Sequence

from sqlalchemy import update
from sqlalchemy.orm import Session

from app.hub import Hub
from app.models.reading import Follow
from app.protocol.fields import clean, quoted
from app.reading.errors import Fault, ReadingError
from app.reading.rows import own_row
from app.reading.sources import follows_changed, resolve, sources_of

MAX_TITLE, MAX_FOLDER_NAME, MAX_FOLDER_DEPTH = 200, 80, 8
SEPARATOR = " / "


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


def find_folder(session: Session, user_id: int, typed: str) -> list[str]:
    known = sources_of(session, user_id).folders
    path = folder_named(typed, known)
    if path and path not in known:
        raise ReadingError(
            Fault.NOT_FOUND, f'You have no folder {quoted(typed)}. Join nested ones with "{SEPARATOR}".'
        )
    return path


def change_many(
    hub: Hub,
    user_id: int,
    ids: Collection[int],
    *,
    folder: Sequence[str] | None = None,
    muted: bool | None = None,
) -> int:
    """How many were changed. When all of a person's feeds are, those that they add later will be too."""
    values = {"folder": tidy_folder(folder)} if folder is not None else {"muted": bool(muted)}
    with hub.db.write() as session:
        sources, wanted = resolve(session, user_id), set(ids)
        chosen = [source for source in sources.by_id.values() if source.id in wanted]
        rows = [each.follow.id if each.has_row else own_row(session, each, hub.now()).id for each in chosen]
        others = {
            (each.follow.server, each.follow.handle)
            for each in sources.by_id.values()
            if each.id not in wanted
        }
        rows += [row.id for person, row in sources.people.items() if person not in others]
        session.connection().execute(update(Follow).where(Follow.id.in_(rows)).values(values))
        follows_changed(session, [user_id])
    return len(chosen)
