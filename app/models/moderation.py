"""The audit log, restrictions, reports, preset reasons and queued webhook notifications."""

from datetime import datetime

from sqlalchemy import ColumnElement, Index, UniqueConstraint, and_, or_
from sqlalchemy.orm import Mapped, mapped_column

from app.db.base import NEVER_REUSE_IDS, Base, Id


class AuditEntry(Base):
    """One audit log entry. The actor and target are stored as text, so that the entry outlives both."""

    __tablename__ = "audit_log"
    __table_args__ = (
        Index(None, "source", "id"),
        Index(None, "action", "id"),
        Index(None, "actor", "id"),
        Index(None, "target", "id"),
        Index(None, "domain", "id"),
    )

    id: Mapped[Id]
    at: Mapped[datetime]
    source: Mapped[str]
    actor: Mapped[str]
    action: Mapped[str]
    target: Mapped[str]
    domain: Mapped[str | None]  # the registrable domain, when the target is a server
    reason: Mapped[str | None]
    note: Mapped[str | None]  # private
    label: Mapped[str | None]  # an article's headline or address, since its target is only a key
    # The target's server or publisher. Reversed, a domain and its subdomains are one range of the index.
    reversed_host: Mapped[str | None] = mapped_column(index=True)

    @property
    def host(self) -> str | None:
        return self.reversed_host and forward_host(self.reversed_host)


def reverse_host(host: str) -> str:
    """news.example.org becomes "org.example.news."."""
    return "".join(f"{label}." for label in reversed(host.split(".")))


def forward_host(reversed_host: str) -> str:
    """The inverse of `reverse_host`."""
    return ".".join(reversed(reversed_host.split(".")[:-1]))


class Restriction(Base):
    """A hidden person, article, publisher or topic, or a blocked domain. Kept by name to survive crawls."""

    __tablename__ = "restrictions"
    __table_args__ = (UniqueConstraint("kind", "target"), NEVER_REUSE_IDS)

    id: Mapped[Id]
    kind: Mapped[str]
    target: Mapped[str]
    label: Mapped[str]
    note: Mapped[str | None]
    created_by: Mapped[str]
    created_at: Mapped[datetime]


class Report(Base):
    __tablename__ = "reports"
    __table_args__ = (Index(None, "resolved_at", "id"), Index(None, "kind", "target"), NEVER_REUSE_IDS)

    id: Mapped[Id]
    kind: Mapped[str]
    target: Mapped[str]
    label: Mapped[str]
    category: Mapped[str]
    details: Mapped[str | None]
    created_at: Mapped[datetime]
    resolved_at: Mapped[datetime | None]
    resolved_by: Mapped[str | None]
    resolution: Mapped[str | None]

    @classmethod
    def is_on_server(cls, name: str) -> ColumnElement[bool]:
        """The SQL condition that a report is on this server or on one of its people."""
        itself = and_(cls.kind == "server", cls.target == name)
        people = and_(cls.kind == "person", cls.target.endswith(f"@{name}", autoescape=True))
        return or_(itself, people)

    @classmethod
    def is_open_on_server(cls, name: str) -> ColumnElement[bool]:
        return and_(cls.resolved_at.is_(None), cls.is_on_server(name))


class ReasonPreset(Base):
    __tablename__ = "reason_presets"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Id]
    text: Mapped[str]


class Notice(Base):
    """A notification waiting to be sent to the webhook."""

    __tablename__ = "notices"

    id: Mapped[Id]
    created_at: Mapped[datetime]
    send_at: Mapped[datetime] = mapped_column(index=True)
    text: Mapped[str]
