"""Reading the database that a restore replaces. It may be damaged, from another version, or another hub's.

What earlier restores did to a database.

A row that a backup has and the database lacks was withdrawn, unless a restore rolled it back or the database
never had it. Without this, restoring Monday's backup and then Tuesday's would delete Tuesday's new accounts.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Self

from sqlalchemy import func, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from app.audit import Action
from app.db.base import EPOCH, Base
from app.db.database import Database, make_engine
from app.db.schema import known_revisions, migrate, stored_revision
from app.db.snapshots import require_room
from app.models.accounts import Credential, OAuthGrant, User
from app.models.directory import CrawlRun, Server
from app.models.feeds import WebFeed
from app.models.moderation import AuditEntry
from app.models.state import DailyTotals, HubState, hub_state
from app.models.timeline import PrivateFeed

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


# The rows whose absence is a withdrawal, and what identifies one. An id or a name can be given twice.
IDENTITY: dict[type[Base], tuple[Any, Any]] = {
    User: (User.name, User.created_at),
    Credential: (Credential.digest, Credential.created_at),
    OAuthGrant: (OAuthGrant.code_digest, OAuthGrant.created_at),
    PrivateFeed: (PrivateFeed.secret, PrivateFeed.created_at),
    Server: (Server.name, Server.state_since),
}
_RIGHTS = (Action.PROMOTED, Action.DEMOTED, Action.DISABLED, Action.ENABLED)


class Standing(NamedTuple):
    password: str | None  # a digest of its hash; None if no restore saw the last one
    moderator: bool
    disabled: bool

    @classmethod
    def of(cls, user: User) -> Self:
        return cls(_digest(user.password_hash), user.moderator, user.disabled)


@dataclass
class History:
    rolled_back: set[str] = field(default_factory=set)  # rows that only a restore removed
    # From a backup's moment to its restore, when there was no database to compare it with.
    gaps: list[tuple[datetime, datetime]] = field(default_factory=list)
    inherited: set[str] = field(default_factory=set)  # passwords and rights as such backups had them
    # How each account that a restore changed or removed would stand without restores.
    latest: dict[str, Standing] = field(default_factory=dict)
    outdated: set[str] = field(default_factory=set)  # the passwords that they have instead
    last_entry: int = 0  # of the audit log, after the last restore

    @classmethod
    def load(cls, session: Session) -> Self:
        stored = session.scalar(select(HubState.restore_history))
        if not stored:
            return cls()
        gaps = [(datetime.fromisoformat(start), datetime.fromisoformat(end)) for start, end in stored["gaps"]]
        latest = {key: Standing(*each) for key, each in stored.get("latest", {}).items()}
        accounts = latest, set(stored.get("outdated", ())), stored.get("last_entry", 0)
        return cls(set(stored["rolled_back"]), gaps, set(stored["inherited"]), *accounts)

    def save(self, session: Session) -> None:
        hub_state(session).restore_history = {
            "rolled_back": sorted(self.rolled_back),
            "gaps": [[start.isoformat(), end.isoformat()] for start, end in self.gaps],
            "inherited": sorted(self.inherited),
            "latest": self.latest,
            "outdated": sorted(self.outdated),
            "last_entry": self.last_entry,
        }

    def explains_absence(self, row: Base) -> bool:
        name, at = identity_of(row)
        return _key(type(row), name, at) in self.rolled_back or any(
            start < at <= end for start, end in self.gaps
        )

    def changed_before_rollback(self, user: User) -> bool:
        """Whether it had another password or other rights by the time that a restore removed it."""
        return _account(user) in self.rolled_back and self.latest_of(user) != Standing.of(user)

    def latest_of(self, user: User) -> Standing | None:
        return self.latest.get(_account(user))

    def catch_up(self, present: Present, draft: Session, backup_moment: datetime) -> None:
        """Bring `latest` up to date, for every account, with what was really done since the last restore."""
        users = {_account(user): user for user in present.session.scalars(select(User))}
        decided = {user.name for user in users.values()}
        if present.can_read(AuditEntry):
            entries = select(AuditEntry.target).where(AuditEntry.id > self.last_entry)
            decided = set(present.session.scalars(entries.where(AuditEntry.action.in_(_RIGHTS))))
        earlier = self.latest
        self.latest = {key: each for key, each in earlier.items() if key in self.rolled_back}
        for key, user in users.items():
            own = Standing.of(user)
            was = earlier.get(key, own)
            password = was.password if own.password in self.outdated else own.password
            self.latest[key] = (own if user.name in decided else was)._replace(password=password)
        for user in draft.scalars(select(User)):
            key, own = _account(user), Standing.of(user)
            if key in users and self.is_outdated(users[key], backup_moment):
                self.latest[key] = own
            elif key not in self.latest and not (present.never_had(user) or self.explains_absence(user)):
                self.latest[key] = own._replace(password=None)  # it was deleted

    def note_accounts(self, draft: Session) -> None:
        """Call once the draft is final. Only accounts that differ from their latest need remembering."""
        self.outdated, differing = set(), set(self.rolled_back)
        for user in draft.scalars(select(User)):
            own = Standing.of(user)
            latest = self.latest_of(user) or own
            if latest != own:
                differing.add(_account(user))
            if latest.password != own.password:
                self.outdated.add(_digest(user.password_hash))
        self.latest = {key: each for key, each in self.latest.items() if key in differing}
        self.last_entry = draft.scalar(select(func.max(AuditEntry.id))) or 0

    def is_outdated(self, user: User, backup_moment: datetime) -> bool:
        """Whether the account is still as an earlier backup than this one had it."""
        return self._is_in_a_gap(backup_moment) and _standing(user) in self.inherited

    def open_gap(self, draft: Session, now: datetime) -> None:
        self.gaps.append((moment_of(draft), now))
        self.inherited |= standings(draft)

    def narrow_gaps(self, moment: datetime, its_standings: set[str]) -> None:
        """A backup from within a gap fills it up to its own moment."""
        if self._is_in_a_gap(moment):
            self.inherited |= its_standings
            self.gaps = [(moment if start <= moment <= end else start, end) for start, end in self.gaps]

    def _is_in_a_gap(self, moment: datetime) -> bool:
        return any(start <= moment <= end for start, end in self.gaps)


def identity_of(row: Base) -> tuple[str, datetime]:
    name, at = (getattr(row, column.key) for column in IDENTITY[type(row)])
    return name, at


def identities(session: Session) -> set[str]:
    return {
        _key(model, *row) for model, columns in IDENTITY.items() for row in session.execute(select(*columns))
    }


def standings(session: Session) -> set[str]:
    return set(map(_standing, session.scalars(select(User))))


def moment_of(backup: Session) -> datetime:
    """The latest time that it records."""
    columns = (*(at for _, at in IDENTITY.values()), AuditEntry.at, HubState.ticked_at)
    return max(backup.scalar(select(func.max(column))) or EPOCH for column in columns)


def _key(model: type[Base], name: str, at: datetime) -> str:
    return _digest(name) if model is Server else _digest(name, at)  # a server's time moves with its state


def _account(user: User) -> str:
    return _key(User, *identity_of(user))


def _standing(user: User) -> str:
    return _digest(user.password_hash, user.moderator, user.disabled)


def _digest(*values: object) -> str:
    return sha256(" ".join(map(str, values)).encode()).hexdigest()[:20]
