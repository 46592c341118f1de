"""What fills the hub's disk."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.hub import Hub
from app.models.accounts import User
from app.models.directory import Server

_LARGEST = 5


@dataclass(frozen=True)
class DiskUse:
    database: int
    backups: int | None  # like `free`, None on PostgreSQL, whose disk the hub cannot see
    free: int | None
    servers: Sequence[Server]
    accounts: Sequence[User]


def disk_use(session: Session, hub: Hub) -> DiskUse:
    servers = session.scalars(
        select(Server).where(Server.stored_bytes > 0).order_by(Server.stored_bytes.desc()).limit(_LARGEST)
    ).all()
    accounts = session.scalars(
        select(User).where(User.stored_bytes > 0).order_by(User.stored_bytes.desc()).limit(_LARGEST)
    ).all()
    if not hub.db.is_sqlite:
        return DiskUse(
            session.scalar(select(func.pg_database_size(func.current_database()))) or 0,
            None,
            None,
            servers,
            accounts,
        )
    folder = hub.db.file.parent
    database, backups = _size(folder, f"{hub.db.file.name}*"), _size(folder, "backups/*")
    return DiskUse(database, backups, shutil.disk_usage(folder).free, servers, accounts)


def _size(folder: Path, pattern: str) -> int:
    total = 0
    for file in folder.glob(pattern):
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total
