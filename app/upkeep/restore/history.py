"""What earlier restores did to a database.

A row that a backup has and the database lacks was withdrawn, unless a restore rolled it back or the database
never had it. Without this, restoring Monday's backup and then Tuesday's would delete Tuesday's new accounts.
"""

from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from typing import Any, Self

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.models.accounts import Credential, OAuthGrant, User
from app.models.base import EPOCH, Base
from app.models.directory import Server
from app.models.moderation import AuditEntry
from app.models.reading import PrivateFeed
from app.models.state import HubState, hub_state

# The rows whose absence is a withdrawal, and what identifies one. An id or a name can be given twice.
IDENTITY: dict[type[Base], tuple[Any, Any]] = {
    User: (User.name, User.created_at),
    Credential: (Credential.digest, Credential.created_at),
    OAuthGrant: (OAuthGrant.code_digest, OAuthGrant.created_at),
    PrivateFeed: (PrivateFeed.secret, PrivateFeed.created_at),
    Server: (Server.name, Server.state_since),
}


@dataclass
class History:
    rolled_back: set[str] = field(default_factory=set)  # rows that only a restore removed
    # From a backup's moment to its restore, when there was no database to compare it with.
    gaps: list[tuple[datetime, datetime]] = field(default_factory=list)
    inherited: set[str] = field(default_factory=set)  # passwords and rights as such backups had them

    @classmethod
    def load(cls, session: Session) -> Self:
        stored = session.scalar(select(HubState.restore_history))
        if not stored:
            return cls()
        gaps = [(datetime.fromisoformat(start), datetime.fromisoformat(end)) for start, end in stored["gaps"]]
        return cls(set(stored["rolled_back"]), gaps, set(stored["inherited"]))

    def save(self, session: Session) -> None:
        hub_state(session).restore_history = {
            "rolled_back": sorted(self.rolled_back),
            "gaps": [[start.isoformat(), end.isoformat()] for start, end in self.gaps],
            "inherited": sorted(self.inherited),
        }

    def explains_absence(self, row: Base) -> bool:
        name, at = identity_of(row)
        return _key(type(row), name, at) in self.rolled_back or any(
            start < at <= end for start, end in self.gaps
        )

    def changed_before_rollback(self, user: User) -> bool:
        """Whether it had another password or other rights by the time that a restore removed it."""
        return _key(User, *identity_of(user)) in self.rolled_back and _standing(user) not in self.rolled_back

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
    keys = {
        _key(model, *row) for model, columns in IDENTITY.items() for row in session.execute(select(*columns))
    }
    return keys | standings(session)


def standings(session: Session) -> set[str]:
    return set(map(_standing, session.scalars(select(User))))


def moment_of(backup: Session) -> datetime:
    """The latest time that it records."""
    columns = (*(at for _, at in IDENTITY.values()), AuditEntry.at, HubState.ticked_at)
    return max(backup.scalar(select(func.max(column))) or EPOCH for column in columns)


def _key(model: type[Base], name: str, at: datetime) -> str:
    return _digest(name) if model is Server else _digest(name, at)  # a server's time moves with its state


def _standing(user: User) -> str:
    return _digest(user.password_hash, user.moderator, user.disabled)


def _digest(*values: object) -> str:
    return sha256(" ".join(map(str, values)).encode()).hexdigest()[:20]
