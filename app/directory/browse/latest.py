"""Every visible article, newest first, and each publisher's."""

import re
from collections import Counter
from typing import NamedTuple

from sqlalchemy import Select, func, or_, select
from sqlalchemy.orm import Session

from app.directory.browse.articles import Story, stories
from app.directory.browse.paging import Page, window
from app.directory.browse.people import people_in_turns
from app.models.base import EPOCH, MILLISECOND
from app.models.directory import Article, Person
from app.protocol.urls import host_of

MOST_COUNTED = 1000  # of a publisher's articles

CURSOR = re.compile(r"([0-9]{1,14})-([0-9]{1,18})")
_SHARERS_FROM = 40  # of its most shared articles


class Stretch(NamedTuple):
    stories: list[Story]
    cursor: str | None  # for the older ones


def latest(
    session: Session, count: int, cursor: str = "", language: str = "", publisher: str = ""
) -> Stretch:
    """A cursor that is not one of ours gives the newest."""
    articles = select(Article).where(Article.visible)
    if publisher:
        articles = articles.where(Article.publisher == publisher)
    if language:
        articles = articles.where((Article.language + "" if publisher else Article.language) == language)
    if before := CURSOR.fullmatch(cursor):
        at = EPOCH + int(before[1]) * MILLISECOND
        articles = articles.where(
            Article.last_shared_at <= at, or_(Article.last_shared_at < at, Article.id < int(before[2]))
        )
    newest_first = articles.order_by(Article.last_shared_at.desc(), Article.id.desc())
    found = session.scalars(newest_first.limit(count + 1)).all()
    last = found[count - 1] if len(found) > count else None
    older = f"{(last.last_shared_at - EPOCH) // MILLISECOND}-{last.id}" if last else None
    return Stretch(stories(session, found[:count]), older)


def count_articles(session: Session, publisher: str) -> int:
    """Up to MOST_COUNTED."""
    theirs = select(Article.id).where(Article.publisher == publisher, Article.visible).limit(MOST_COUNTED)
    return session.scalar(select(func.count()).select_from(theirs.subquery())) or 0


def home_page(session: Session, publisher: str) -> str:
    """With the "www." that its articles have, since some sites do not answer without it."""
    url = session.scalar(_most_shared(publisher).with_only_columns(Article.url).limit(1))
    return f"https://{host_of(url) if url else publisher}/"


def most_shared(session: Session, publisher: str, total: int, page: int, size: int) -> Page[Story]:
    number, offset = window(page, size, total)
    articles = session.scalars(_most_shared(publisher).offset(offset).limit(size)).all()
    return Page(stories(session, articles), number, size, total)


def regular_sharers(session: Session, publisher: str, count: int) -> list[Person]:
    sharers = session.scalars(
        _most_shared(publisher).with_only_columns(Article.latest_sharers).limit(_SHARERS_FROM)
    )
    return people_in_turns(session, Counter(id for ids in sharers for id in ids), count)


def _most_shared(publisher: str) -> Select[Article]:
    theirs = select(Article).where(Article.publisher == publisher, Article.visible)
    return theirs.order_by(Article.people_count.desc(), Article.last_shared_at.desc(), Article.id.desc())
