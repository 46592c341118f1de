"""An account's follows, as they are shown to it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Text, cast, select
from sqlalchemy.orm import Session

from app.directory.browse.shared_feeds import claimed_feeds, feeds_with_owners
from app.directory.crawl.pace import INTERVAL
from app.models.base import EPOCH
from app.models.directory import Person, SharedFeed
from app.models.reading import Follow, WebFeed
from app.protocol.fields import JsonObject, present
from app.protocol.urls import publisher_of
from app.reading.copies import FeedState
from app.reading.pace import Pace


@dataclass(frozen=True)
class Followed:
    """A follow, with whatever the feed's copy or the directory says about it."""

    id: int
    url: str
    title: str
    own_title: str | None
    folder: list[str]
    state: str
    error: str | None
    interval: timedelta
    read_at: datetime | None = None
    site_url: str | None = None
    icon_url: str | None = None
    rights: str | None = None
    person: Person | None = None

    def shape(self) -> JsonObject:
        return present(
            id=self.id,
            feedUrl=self.url,
            title=self.title,
            state=self.state,
            folder=self.folder or None,
            error=self.error,
        )


def list_follows(session: Session, user_id: int) -> list[Followed]:
    """By folder, then by title."""
    followed = describe(session, session.scalars(select(Follow).where(Follow.user_id == user_id)).all())
    return sorted(
        followed, key=lambda each: ([name.casefold() for name in each.folder], each.title.casefold())
    )


def describe_by_id(session: Session, user_id: int, ids: Iterable[int]) -> dict[int, Followed]:
    rows = session.scalars(select(Follow).where(Follow.id.in_(set(ids))))
    return {each.id: each for each in describe(session, [row for row in rows if row.user_id == user_id])}


def followed_feeds_of(session: Session, user_id: int, person_ids: Iterable[int]) -> dict[int, set[str]]:
    """For each of these people that the account follows, the addresses of the feeds that it follows."""
    followed = select(Follow.id).where(Follow.feed_id == WebFeed.id, Follow.user_id == user_id).exists()
    feeds = select(SharedFeed.person_id, WebFeed.url).join(WebFeed, WebFeed.url == SharedFeed.xml_url)
    result: dict[int, set[str]] = {}
    for person_id, url in session.execute(feeds.where(SharedFeed.person_id.in_(set(person_ids)), followed)):
        result.setdefault(person_id, set()).add(url)
    return result


def is_following(session: Session, user_id: int, url: str) -> bool:
    theirs = select(Follow.id).join(WebFeed).where(Follow.user_id == user_id, WebFeed.url == url)
    return session.scalar(theirs) is not None


def folders_of(session: Session, user_id: int) -> list[list[str]]:
    """Every folder that holds a follow, or holds a folder that does, in order."""
    stored = select(cast(Follow.folder, Text)).where(Follow.user_id == user_id).distinct()
    paths = [tuple(json.loads(text)) for text in session.scalars(stored)]
    folders = {path[:depth] for path in paths for depth in range(1, len(path) + 1)}
    return sorted(map(list, folders), key=lambda path: [name.casefold() for name in path])


def count_unread(session: Session, user_id: int) -> int:
    """Follows that wait for their first read. The directory's feeds are not read for followers."""
    unread = select(WebFeed.url).join(Follow).where(Follow.user_id == user_id, WebFeed.read_at.is_(None))
    urls = session.scalars(unread).all()
    return len(urls) - len(claimed_feeds(session, urls))


def describe(session: Session, rows: Sequence[Follow]) -> list[Followed]:
    claimed = claimed_feeds(session, (row.feed.url for row in rows))
    shared = feeds_with_owners(session, filter(None, claimed.values()))
    described = []
    for row in rows:
        url = row.feed.url
        facts = _shared_facts(shared.get(claimed[url] or 0)) if url in claimed else _web_facts(row.feed)
        title = facts.pop("title", None)
        described.append(
            Followed(row.id, url, row.title or title or publisher_of(url), row.title, row.folder, **facts)
        )
    return described


def _web_facts(feed: WebFeed) -> JsonObject:
    about = feed.about
    return {
        "title": about.get("title"),
        "state": feed.state,
        "error": feed.error,
        "interval": Pace(**feed.pace).interval,
        "read_at": feed.read_at,
        "site_url": about.get("siteUrl"),
        "icon_url": about.get("iconUrl"),
        "rights": about.get("rights"),
    }


def _shared_facts(found: tuple[SharedFeed, Person] | None) -> JsonObject:
    if found is None:
        return {"state": FeedState.GONE, "error": "it is not shown on this hub", "interval": INTERVAL}
    feed, person = found
    unread = feed.read_at == EPOCH
    error = feed.error or ("its server is failing" if person.server.failures else None)
    return {
        "title": feed.title,
        "state": FeedState.FAILING if error else FeedState.UNREAD if unread else FeedState.OK,
        "error": error,
        "interval": INTERVAL,
        "read_at": None if unread else feed.read_at,
        "site_url": feed.html_url,
        "icon_url": person.avatar_url,
        "person": person,
    }
