"""What people share, summed up by topic and language. All of it is derived, and only from what is visible.

A topic is referred to by its key. People's rows outlast them until they are settled, so that their topics
are then counted again.
"""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from app.db.base import Base


class Topic(Base):
    """One row for all languages, and one for each that it is shared in."""

    __tablename__ = "topics"
    __table_args__ = (Index(None, "language", "domain_count", "people_count"),)

    key: Mapped[str] = mapped_column(primary_key=True)
    language: Mapped[str] = mapped_column(primary_key=True)  # empty for all
    name: Mapped[str]
    people_count: Mapped[int]
    domain_count: Mapped[int]
    sharing_domains: Mapped[int]
    people: Mapped[list[int]]  # the first hundred, with domains taking turns
    updated_at: Mapped[datetime]


class ArticleTopic(Base):
    """An article, as those who file it under a topic share it."""

    __tablename__ = "article_topics"
    __table_args__ = (
        Index(None, "topic", "weight", "last_shared_at", "sharing_domains"),
        Index(None, "topic", "last_shared_at", "sharing_domains"),
        Index("ix_article_topics_best_in", "topic", "language", "weight", "last_shared_at"),
        Index("ix_article_topics_latest_in", "topic", "language", "last_shared_at"),
    )

    article_id: Mapped[int] = mapped_column(ForeignKey("articles.id", ondelete="CASCADE"), primary_key=True)
    topic: Mapped[str] = mapped_column(primary_key=True)
    language: Mapped[str]
    weight: Mapped[float]
    last_shared_at: Mapped[datetime]
    sharing_domains: Mapped[int]


class PersonTopic(Base):
    __tablename__ = "person_topics"

    topic: Mapped[str] = mapped_column(primary_key=True)
    person_id: Mapped[int] = mapped_column(primary_key=True, index=True)
    domain: Mapped[str]
    name: Mapped[str]  # as they spell it
    article_count: Mapped[int]
    languages: Mapped[str]  # between spaces


class PersonLanguage(Base):
    """It repeats what people are ordered by, so that a rare language's list skips nobody."""

    __tablename__ = "person_languages"
    __table_args__ = (
        Index(None, "language", "active_at", "person_id"),
        Index(None, "language", "sort_name", "person_id"),
        Index(None, "language", "server_id"),
    )

    language: Mapped[str] = mapped_column(primary_key=True)
    person_id: Mapped[int] = mapped_column(primary_key=True, index=True)
    server_id: Mapped[int]
    active_at: Mapped[datetime]
    sort_name: Mapped[str]


class DirtyPerson(Base):
    """Someone whose interests have yet to be summed up again."""

    __tablename__ = "unsettled_people"

    person_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)


class DirtyTopic(Base):
    __tablename__ = "unsettled_topics"

    key: Mapped[str] = mapped_column(primary_key=True)
