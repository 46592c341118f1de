"""The current database that a restore replaces, and the history of earlier restores.

The current database may be corrupt, from another version, or another hub's.

A row that the backup has and the current database lacks was withdrawn, unless a restore rolled it back or the
database never had it. The history tells these cases apart. Without it, restoring Monday's backup and then
Tuesday's would delete Tuesday's new accounts.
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
from app.models.sharing import LocalProfile, LocalShare
from app.models.state import DailyTotals, HubState, hub_state
from app.models.timeline import PrivateFeed

# Columns in which no two hubs have a row in common: each has a random id, or a time to the millisecond.
_FINGERPRINTS: tuple[tuple[Any, ...], ...] = (
    (HubState.hub_id,),
    (User.name, User.created_at),
    (AuditEntry.target, AuditEntry.at),
    (DailyTotals.day, DailyTotals.counted_at),
    (CrawlRun.id, CrawlRun.started_at),
    (WebFeed.url, WebFeed.created_at),
)
# The rows whose absence is a withdrawal, and the columns that identify one. Ids and names can recur.
IDENTITY: dict[type[Base], tuple[Any, Any]] = {
    User: (User.name, User.created_at),
    Credential: (Credential.digest, Credential.created_at),
    OAuthGrant: (OAuthGrant.code_digest, OAuthGrant.created_at),
    PrivateFeed: (PrivateFeed.secret, PrivateFeed.created_at),
    Server: (Server.name, Server.state_since),
    LocalProfile: (LocalProfile.id, LocalProfile.created_at),
    LocalShare: (LocalShare.id, LocalShare.shared_at),
}
_RIGHTS_ACTIONS = (Action.PROMOTED, Action.DEMOTED, Action.DISABLED, Action.ENABLED)


class CurrentDatabase:
    """Read access to a snapshot of the database that is being replaced."""

    def __init__(self, session: Session, file: Path) -> None:
        self.session = session
        self._is_sound = cache(partial(_is_sound, file))

    def can_read(self, *models: type[Base]) -> bool:
        """Whether the tables are intact. A corrupt one may seem to lack rows, which would look withdrawn."""
        return all(self._is_sound(model.__tablename__) for model in models)

    def never_had(self, row: Any) -> bool:
        """Whether the row's id is yet to be issued here, so the backup is the newer of the two."""
        highest = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        return bool(row.id > (self.session.scalar(highest, {"name": row.__tablename__}) or 0))

    def is_same_hub(self, draft: Session) -> bool:
        """Whether the backup is of this hub. One without a hub id is recognised by any row the two share."""
        for columns in _FINGERPRINTS:
            if self.can_read(columns[0].class_):
                backup_rows = set(draft.execute(select(*columns)))
                if not backup_rows.isdisjoint(self.session.execute(select(*columns)).all()):
                    return True
        if not self.can_read(AuditEntry):
            return False
        # Failing that, it is this hub's if the audit log says that all its accounts were removed later.
        removals = select(AuditEntry.target, AuditEntry.at).where(AuditEntry.action == Action.REMOVED)
        removed = dict(self.session.execute(removals.order_by(AuditEntry.at)).all())
        accounts = draft.execute(select(User.name, User.created_at)).all()
        return bool(accounts) and all(name in removed and removed[name] >= at for name, at in accounts)


@contextmanager
def open_current(snapshot: Path, scratch: Path) -> Iterator[CurrentDatabase]:
    """Open the snapshot. An older schema is migrated in a copy, as the snapshot is the owner's way back."""
    file = snapshot
    with suppress(DBAPIError):  # whatever then lacks a column counts as unreadable
        if stored_revision(f"sqlite:///{snapshot}") in known_revisions()[:-1]:
            require_room(scratch, snapshot.stat().st_size)
            file = Path(shutil.copy(snapshot, scratch / "present.sqlite"))
            with closing(Database(make_engine(f"sqlite:///{file}"))) as older:
                migrate(older, save_first=False)
    with closing(Database(make_engine(f"sqlite:///{file}"))) as database, database.read() as session:
        yield CurrentDatabase(session, file)


class AccountState(NamedTuple):
    """An account's password and rights."""

    password: str | None  # a digest of its hash; None if no restore saw the last one
    moderator: bool
    disabled: bool

    @classmethod
    def of(cls, user: User) -> Self:
        return cls(_digest(user.password_hash), user.moderator, user.disabled)


@dataclass
class History:
    """What earlier restores did. Stored in `HubState.restore_history`."""

    rolled_back: set[str] = field(default_factory=set)  # rows that only a restore removed
    # Periods from a backup's time to its restore, where there was no database to compare it with.
    gaps: list[tuple[datetime, datetime]] = field(default_factory=list)
    inherited: set[str] = field(default_factory=set)  # passwords and rights as such backups had them
    # For each account that a restore changed or removed, the state it would have without restores.
    latest: dict[str, AccountState] = field(default_factory=dict)
    outdated: set[str] = field(default_factory=set)  # the passwords that those accounts have instead
    last_entry: int = 0  # the highest audit log id just after the last restore

    @classmethod
    def load(cls, session: Session) -> Self:
        stored = session.scalar(select(HubState.restore_history))
        if not stored:
            return cls()
        gaps = [(datetime.fromisoformat(start), datetime.fromisoformat(end)) for start, end in stored["gaps"]]
        latest = {key: AccountState(*each) for key, each in stored.get("latest", {}).items()}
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
        """Whether an earlier restore, rather than a withdrawal, is why the current database lacks the row."""
        name, at = identity_of(row)
        return _row_key(type(row), name, at) in self.rolled_back or any(
            start < at <= end for start, end in self.gaps
        )

    def changed_before_rollback(self, user: User) -> bool:
        """Whether the account's password or rights had changed by the time a restore removed it."""
        return _account_key(user) in self.rolled_back and self.latest_of(user) != AccountState.of(user)

    def latest_of(self, user: User) -> AccountState | None:
        return self.latest.get(_account_key(user))

    def catch_up(self, current: CurrentDatabase, draft: Session, backup_moment: datetime) -> None:
        """Update `latest`, for every account, with the real changes made since the last restore."""
        users = {_account_key(user): user for user in current.session.scalars(select(User))}
        decided = {user.name for user in users.values()}
        if current.can_read(AuditEntry):
            entries = select(AuditEntry.target).where(AuditEntry.id > self.last_entry)
            decided = set(current.session.scalars(entries.where(AuditEntry.action.in_(_RIGHTS_ACTIONS))))
        earlier = self.latest
        self.latest = {key: each for key, each in earlier.items() if key in self.rolled_back}
        for key, user in users.items():
            state = AccountState.of(user)
            previous = earlier.get(key, state)
            password = previous.password if state.password in self.outdated else state.password
            self.latest[key] = (state if user.name in decided else previous)._replace(password=password)
        for user in draft.scalars(select(User)):
            key, state = _account_key(user), AccountState.of(user)
            if key in users and self.is_outdated(users[key], backup_moment):
                self.latest[key] = state
            elif key not in self.latest and not (current.never_had(user) or self.explains_absence(user)):
                self.latest[key] = state._replace(password=None)  # it was deleted

    def note_accounts(self, draft: Session) -> None:
        """Keep only the accounts that differ from their latest state. Call once the draft is final."""
        self.outdated, differing = set(), set(self.rolled_back)
        for user in draft.scalars(select(User)):
            state = AccountState.of(user)
            latest = self.latest_of(user) or state
            if latest != state:
                differing.add(_account_key(user))
            if latest.password != state.password:
                self.outdated.add(_digest(user.password_hash))
        self.latest = {key: each for key, each in self.latest.items() if key in differing}
        self.last_entry = draft.scalar(select(func.max(AuditEntry.id))) or 0

    def is_outdated(self, user: User, backup_moment: datetime) -> bool:
        """Whether the account is still as an earlier backup than this one had it."""
        return self._is_in_a_gap(backup_moment) and _account_digest(user) in self.inherited

    def open_gap(self, draft: Session, now: datetime) -> None:
        self.gaps.append((backup_time(draft), now))
        self.inherited |= account_digests(draft)

    def narrow_gaps(self, moment: datetime, backup_digests: set[str]) -> None:
        """Shorten any gap that contains the backup's time, since the backup covers the gap up to then."""
        if self._is_in_a_gap(moment):
            self.inherited |= backup_digests
            self.gaps = [(moment if start <= moment <= end else start, end) for start, end in self.gaps]

    def _is_in_a_gap(self, moment: datetime) -> bool:
        return any(start <= moment <= end for start, end in self.gaps)


def identity_of(row: Base) -> tuple[str, datetime]:
    name, at = (getattr(row, column.key) for column in IDENTITY[type(row)])
    return name, at


def identities(session: Session) -> set[str]:
    """The keys of all rows in the IDENTITY tables."""
    return {
        _row_key(model, *row)
        for model, columns in IDENTITY.items()
        for row in session.execute(select(*columns))
    }


def account_digests(session: Session) -> set[str]:
    """A digest of each account's password and rights."""
    return set(map(_account_digest, session.scalars(select(User))))


def backup_time(backup: Session) -> datetime:
    """Estimate when a backup was taken, as the latest time recorded in it."""
    columns = (*(at for _, at in IDENTITY.values()), AuditEntry.at, HubState.ticked_at)
    return max(backup.scalar(select(func.max(column))) or EPOCH for column in columns)


def _row_key(model: type[Base], name: str, at: datetime) -> str:
    return _digest(name) if model is Server else _digest(name, at)  # a server's time changes with its state


def _account_key(user: User) -> str:
    return _row_key(User, *identity_of(user))


def _account_digest(user: User) -> str:
    return _digest(user.password_hash, user.moderator, user.disabled)


def _digest(*values: object) -> str:
    return sha256(" ".join(map(str, values)).encode()).hexdigest()[:20]


def _is_sound(file: Path, name: str) -> bool:
    columns = ", ".join(f"[{column.name}]" for column in Base.metadata.tables[name].columns)
    with closing(sqlite3.connect(file)) as connection:
        try:
            connection.execute(f"SELECT {columns} FROM {name} LIMIT 0")
            return bool(connection.execute(f"PRAGMA integrity_check({name})").fetchone() == ("ok",))
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            return False
