"""Reading the database that a restore replaces. It may be damaged, from another version, or another hub's."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from app.audit import Action
from app.models.accounts import User
from app.models.base import Base
from app.models.database import Database, make_engine
from app.models.directory import CrawlRun
from app.models.moderation import AuditEntry
from app.models.reading import WebFeed
from app.models.schema import known_revisions, migrate, stored_revision
from app.models.snapshots import require_room
from app.models.state import DailyTotals, HubState

# No two hubs have a row in common here: each has a random id, or a time to the millisecond.
_FINGERPRINTS: tuple[tuple[Any, ...], ...] = (
    (HubState.hub_id,),
    (User.name, User.created_at),
    (AuditEntry.target, AuditEntry.at),
    (DailyTotals.day, DailyTotals.counted_at),
    (CrawlRun.id, CrawlRun.started_at),
    (WebFeed.url, WebFeed.created_at),
)


class Present:
    def __init__(self, session: Session, file: Path) -> None:
        self.session = session
        self._is_sound = cache(partial(_is_sound, file))

    def can_read(self, *models: type[Base]) -> bool:
        """A damaged table can seem merely to lack rows, which would pass for withdrawn."""
        return all(self._is_sound(model.__tablename__) for model in models)

    def never_had(self, row: Any) -> bool:
        """Its id is yet to be given, so the database is an earlier copy of the hub than the backup is."""
        highest = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        return bool(row.id > (self.session.scalar(highest, {"name": row.__tablename__}) or 0))

    def is_same_hub(self, draft: Session) -> bool:
        """A backup from before hubs had ids is known by any row that the two share."""
        for columns in _FINGERPRINTS:
            if self.can_read(columns[0].class_):
                theirs = set(draft.execute(select(*columns)))
                if not theirs.isdisjoint(self.session.execute(select(*columns)).all()):
                    return True
        if not self.can_read(AuditEntry):
            return False
        # Or by its accounts, if the log says that all were removed later.
        removals = select(AuditEntry.target, AuditEntry.at).where(AuditEntry.action == Action.REMOVED)
        removed = dict(self.session.execute(removals.order_by(AuditEntry.at)).all())
        accounts = draft.execute(select(User.name, User.created_at)).all()
        return bool(accounts) and all(name in removed and removed[name] >= at for name, at in accounts)


@contextmanager
def open_present(snapshot: Path, scratch: Path) -> Iterator[Present]:
    """The snapshot is the owner's way back, so an older schema is migrated in a copy."""
    file = snapshot
    with suppress(DBAPIError):  # whatever then lacks a column counts as unreadable
        if stored_revision(f"sqlite:///{snapshot}") in known_revisions()[:-1]:
            require_room(scratch, snapshot.stat().st_size)
            file = Path(shutil.copy(snapshot, scratch / "present.sqlite"))
            with closing(Database(make_engine(f"sqlite:///{file}"))) as older:
                migrate(older, save_first=False)
    with closing(Database(make_engine(f"sqlite:///{file}"))) as database, database.read() as session:
        yield Present(session, file)


def _is_sound(file: Path, name: str) -> bool:
    columns = ", ".join(f"[{column.name}]" for column in Base.metadata.tables[name].columns)
    with closing(sqlite3.connect(file)) as connection:
        try:
            connection.execute(f"SELECT {columns} FROM {name} LIMIT 0")
            return bool(connection.execute(f"PRAGMA integrity_check({name})").fetchone() == ("ok",))
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            return False
