"""Following and unfollowing. Every function here takes the account, and touches no other's follows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from sqlalchemy import Select, func, literal, select
from sqlalchemy.orm import Session

from app.hub import Hub
from app.models.directory import Person, SharedFeed
from app.models.reading import Follow, WebFeed
from app.protocol.fields import clean, quoted
from app.reading.addresses import feed_address
from app.reading.copies import ensure_copy
from app.reading.discovery import discover
from app.reading.errors import Fault, ReadingError
from app.reading.followed import Followed, describe, is_following
from app.reading.quotas import trim_followers

MAX_FOLLOWS = 2000
MAX_TITLE, MAX_FOLDER_NAME, MAX_FOLDER_DEPTH = 200, 80, 8
AT_THE_LIMIT = f"An account can follow {MAX_FOLLOWS:,} feeds; unfollow some first."


def follow(hub: Hub, user_id: int, typed: str, title: str | None = None) -> Followed:
    """Find the feed, reading it if it is due. Following it again changes nothing but a given title."""
    try:
        url = discover(hub, typed).url
    except ReadingError:
        url = feed_address(typed)
        with hub.db.read() as session:
            if not is_following(session, user_id, url):
                raise
    with hub.db.write() as session:
        [row] = add_follows(session, user_id, [url], hub.now())
        row.title = tidy(title, MAX_TITLE) or row.title
        session.flush()
        trim_followers(session, row.feed_id, hub.settings.account_quota_mb, hub.now())
        return describe(session, [row])[0]


def follow_person(hub: Hub, user_id: int, person: Person) -> None:
    with hub.db.write() as session:
        urls = session.scalars(select(SharedFeed.xml_url).where(SharedFeed.person_id == person.id)).all()
        if not urls:
            raise ReadingError(Fault.NO_FEED, f"{person.display_name} has no feed to follow yet.")
        add_follows(session, user_id, urls, hub.now())


def add_follows(session: Session, user_id: int, urls: Iterable[str], now: datetime) -> list[Follow]:
    rows = []
    for url in urls:
        feed = ensure_copy(session, url, now)
        row = session.scalar(_theirs(user_id).where(Follow.feed_id == feed.id))
        if row is None:
            if count_follows(session, user_id) >= MAX_FOLLOWS:
                raise ReadingError(Fault.BAD_REQUEST, AT_THE_LIMIT)
            row = Follow(user_id=user_id, feed_id=feed.id, created_at=now)
            session.add(row)
        rows.append(row)
    return rows


def unfollow(hub: Hub, user_id: int, which: str) -> Followed:
    """By the follow's id or the feed's address."""
    with hub.db.write() as session:
        row = _find(session, user_id, which.strip())
        [followed] = describe(session, [row])
        session.delete(row)
    return followed


def unfollow_person(hub: Hub, user_id: int, person: Person) -> None:
    urls = select(SharedFeed.xml_url).where(SharedFeed.person_id == person.id)
    with hub.db.write() as session:
        for row in session.scalars(_theirs(user_id).join(WebFeed).where(WebFeed.url.in_(urls))).all():
            session.delete(row)


def edit_follow(hub: Hub, user_id: int, follow_id: int, title: str, folder: Sequence[str]) -> None:
    with hub.db.write() as session:
        row = _find(session, user_id, str(follow_id))
        row.title, row.folder = tidy(title, MAX_TITLE), tidy_folder(folder)


def count_follows(session: Session, user_id: int) -> int:
    return session.scalar(select(func.count()).where(Follow.user_id == user_id)) or 0


def tidy(text: str | None, limit: int) -> str | None:
    return clean(" ".join((text or "").split()))[:limit].strip() or None


def tidy_folder(names: Sequence[str]) -> list[str]:
    return [name for each in names if (name := tidy(each, MAX_FOLDER_NAME))][:MAX_FOLDER_DEPTH]


def _theirs(user_id: int) -> Select[Follow]:
    return select(Follow).where(Follow.user_id == user_id)


def _find(session: Session, user_id: int, which: str) -> Follow:
    row = None
    if which.isascii() and which.isdigit():
        row = session.scalar(_theirs(user_id).where(Follow.id == int(which))) if len(which) < 19 else None
    else:
        with suppress(ReadingError):
            # The address that was followed may since have moved.
            url = feed_address(which)
            moved = select(WebFeed.moved_to).where(WebFeed.url == url).correlate(None).scalar_subquery()
            either = _theirs(user_id).join(WebFeed).where(WebFeed.url.in_([literal(url), moved]))
            row = session.scalar(either.order_by(WebFeed.url != url).limit(1))
    if row is None:
        raise ReadingError(Fault.NOT_FOUND, f"You follow no feed with the id or address {quoted(which)}.")
    return row
