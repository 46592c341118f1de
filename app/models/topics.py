"""Totals by topic, language and site, all derived from visible shares.

A topic is referred to by its key. A removed person's rows stay until the next recompute, so that their topics
are counted again.
"""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from app.db.base import NEVER_REUSE_IDS, Base, Id, partial_index

IS_RESHARED = text("weight > 1")  # the article has two sharers or more; any other weighs exactly 1
_BEST = "weight", "last_shared_at"


class Topic(Base):
    """A topic's totals: one row for all languages, and one for each language that it is shared in."""

    __tablename__ = "topics"
    __table_args__ = (Index(None, "language", "domain_count", "people_count"),)

    key: Mapped[str] = mapped_column(primary_key=True)
    language: Mapped[str] = mapped_column(primary_key=True)  # empty for all
    name: Mapped[str]
    people_count: Mapped[int]
    domain_count: Mapped[int]
    sharing_domains: Mapped[int]
    people: Mapped[list[int]]  # the first hundred, interleaved by domain
    updated_at: Mapped[datetime]


class ArticleTopic(Base):
    """An article's totals among the people who file it under a topic."""

    __tablename__ = "article_topics"
    __table_args__ = (
        Index(None, "topic", "last_shared_at", "sharing_domains"),
        Index("ix_article_topics_latest_in", "topic", "language", "last_shared_at"),
        partial_index("ix_article_topics_best", IS_RESHARED, "topic", *_BEST, "sharing_domains"),
        partial_index("ix_article_topics_best_in", IS_RESHARED, "topic", "language", *_BEST),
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
    languages: Mapped[str]  # space-separated


class PersonLanguage(Base):
    """A language that a person shares in.

    It copies the person's sort columns, so that a rare language's list need not scan past other people.
    """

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
    """A person whose interests need recomputing."""

    __tablename__ = "dirty_people"

    person_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)


class DirtyTopic(Base):
    """A topic whose totals need recomputing."""

    __tablename__ = "dirty_topics"

    key: Mapped[str] = mapped_column(primary_key=True)


class PersonSite(Base):
    """A site that a person shares from."""

    __tablename__ = "person_sites"
    __table_args__ = ({"sqlite_with_rowid": False},)

    person_id: Mapped[int] = mapped_column(primary_key=True)
    site: Mapped[str] = mapped_column(primary_key=True, index=True)
    share_count: Mapped[int]
    latest_article_id: Mapped[int]


class Site(Base):
    __tablename__ = "sites"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)  # as in `Article.publisher`
    people_count: Mapped[int]
    people: Mapped[list[int]]  # those who share most from it, interleaved by domain


class DirtySite(Base):
    """A site whose list of people needs recomputing."""

    __tablename__ = "dirty_sites"

    name: Mapped[str] = mapped_column(primary_key=True)
