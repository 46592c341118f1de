"""OPML import and export of an account's follows, and the saved result of its latest import."""

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from app.db.database import DatabaseBusyError
from app.db.sql import among
from app.directory.browse.people import directory_feed_ids, find_person, owners_of
from app.directory.state_machine import State
from app.directory.subscription_sync import sync_accounts
from app.directory.visibility import is_visible
from app.feeds.addresses import feed_address, named_person, platform_feed
from app.feeds.errors import NOT_SHOWN, ErrorCode, FeedError
from app.feeds.person_feeds import adopt_claimed
from app.feeds.quotas import count_new_follows, last_storage, measure_if_full, trim_account, trim_total
from app.formatting import clipped
from app.hub import Hub
from app.limits import parsing_slot
from app.models.accounts import User
from app.models.directory import Person, Server, SharedFeed
from app.models.feeds import WebFeed
from app.models.timeline import MAX_SUBSCRIPTIONS, PersonFollow, Subscription, latest_ids
from app.parsing.model import ParseError
from app.parsing.opml import Outline, read_opml, write_opml
from app.protocol.documents import is_basename
from app.protocol.fields import JsonObject, clean
from app.protocol.json_types import timestamp
from app.protocol.urls import MAX_URL_LENGTH, parse_address, publisher_of
from app.timeline.folders import MAX_TITLE, clean_folder, clean_name
from app.timeline.follow import AT_THE_LIMIT, HUB_IS_FULL, add_person_follow
from app.timeline.subscriptions import gone_title, list_follows

MAX_OPML_BYTES = 5 * 1024 * 1024
MAX_OUTLINES = 20_000
TOO_LARGE = f"An OPML file can be {MAX_OPML_BYTES >> 20} MB at most."
_MAX_SKIPPED_SAVED = 200
_MAX_SAVED_TEXT = 250

T = TypeVar("T")
_FeedName = tuple[str, str, str]  # a person's feed: server, handle and basename


@dataclass
class Imported:
    added: int = 0
    skipped: list[JsonObject] = field(default_factory=list)
    made_https: int = 0  # how many of those added were http: addresses

    def skip(self, outline: Outline, reason: str) -> None:
        self.skipped.append({"url": clean(outline.url[:MAX_URL_LENGTH]), "reason": reason})


def parse_opml(hub: Hub, source: bytes | str, read: Callable[[bytes | str], T]) -> T:
    """Read an uploaded file within the limits. Raises FeedError if it is not OPML."""
    if len(source if isinstance(source, bytes) else source.encode(errors="replace")) > MAX_OPML_BYTES:
        raise FeedError(ErrorCode.TOO_LARGE, TOO_LARGE)
    hub.db.end_snapshot()
    try:
        with parsing_slot(len(source)):
            return read(source)
    except ParseError as error:
        raise FeedError(ErrorCode.BAD_REQUEST, f"The file cannot be read: {error}.") from error


def import_opml(hub: Hub, user_id: int, source: bytes | str) -> Imported:
    """Follow the feeds in an OPML file. Nothing is fetched here: new feeds are due at once for the poller."""
    outlines, result, wanted = parse_opml(hub, source, read_opml), Imported(), dict[str, Outline]()
    if surplus := outlines[MAX_OUTLINES:]:
        result.skip(
            surplus[0], f"Only a file's first {MAX_OUTLINES:,} feeds are read: {len(surplus):,} were left."
        )
    for outline in _with_peoples_feeds(hub, outlines[:MAX_OUTLINES], result):
        try:
            url = platform_feed(feed_address(outline.url, hub.settings.base_url))
        except FeedError as error:
            result.skip(outline, str(error))
            continue
        if url in wanted:
            result.skip(outline, "The file lists it more than once.")
        else:
            wanted[url] = outline
    measure_if_full(hub, min(len(wanted), MAX_SUBSCRIPTIONS))
    with hub.db.write() as session:
        _follow_all(session, hub, user_id, wanted, result)
    with suppress(DatabaseBusyError):  # the follows are saved, and a job trims too
        trim_account(hub, user_id)
        trim_total(hub)
    return result


def export_opml(session: Session, user_id: int, title: str) -> bytes:
    people = session.scalars(select(PersonFollow).filter_by(user_id=user_id))
    excluded, outlines = {(each.server, each.handle): tuple(each.excluded) for each in people}, []
    for each in list_follows(session, user_id):
        outline = Outline(each.url, each.title, tuple(each.folder), each.site_url)
        if (owner := each.person) and owner.is_followed:
            left_out = excluded.pop((owner.server, owner.handle), ())  # on only one outline per person
            outline = replace(outline, person=owner.address, basename=owner.basename, excluded=left_out)
        outlines.append(outline)
    return write_opml(title, outlines)


def save_import_result(
    hub: Hub, user_id: int, added: int, made_https: int, skipped: list[JsonObject]
) -> None:
    """Save the result of an account's latest import, so that its page can be reloaded."""
    result = {
        "at": timestamp(hub.now()),
        "added": added,
        "made_https": made_https,
        "skipped": len(skipped),
        "first_skipped": [
            {name: clipped(text, _MAX_SAVED_TEXT) for name, text in each.items()}
            for each in skipped[:_MAX_SKIPPED_SAVED]
        ],
    }
    with hub.db.write() as session:
        session.execute(update(User).where(User.id == user_id).values(last_import=result))


def last_import_result(session: Session, user_id: int) -> dict[str, Any] | None:
    result: dict[str, Any] | None = session.scalar(select(User.last_import).where(User.id == user_id))
    return result


def _with_peoples_feeds(hub: Hub, outlines: list[Outline], result: Imported) -> list[Outline]:
    """Replace each merged feed on this hub with its owner's own, so that the person is followed."""
    replaced: list[Outline] = []
    with hub.db.read() as session:
        for outline in outlines:
            if not (address := named_person(outline.url, hub.settings.base_url)):
                replaced.append(outline)
            elif len(replaced) >= MAX_OUTLINES:
                result.skip(outline, AT_THE_LIMIT)
            elif person := find_person(session, address[1], address[0]):
                replaced += (
                    replace(
                        outline, url=feed.xml_url, basename=feed.basename, title=None, person=person.address
                    )
                    for feed in person.all_feeds
                )
            else:
                result.skip(outline, NOT_SHOWN)
    return replaced


def _follow_all(
    session: Session, hub: Hub, user_id: int, wanted: dict[str, Outline], result: Imported
) -> None:
    now, connection, followed = hub.now(), session.connection(), list_follows(session, user_id)
    following = {each.url for each in followed}
    named = {(owner.server, owner.handle, owner.basename) for each in followed if (owner := each.person)}
    forwarding = select(WebFeed.url, WebFeed.moved_to, WebFeed.page).where(
        WebFeed.next_read_at > now, WebFeed.moved_to.is_not(None), among(WebFeed.url, wanted)
    )
    rows = connection.execute(forwarding).all()
    moves = {row.url: row.moved_to for row in rows}
    site_wide = {row.moved_to for row in rows if row.page.get("siteWide")}
    names = _named_feeds(session, wanted)
    current = _current_addresses(session, names.values())
    urls = {
        listed: current.get(names[listed], listed) if listed in names else moves.get(listed, listed)
        for listed in wanted
    }
    claimed, owners = directory_feed_ids(session, urls.values()), owners_of(session, set(urls.values()))
    owners |= {urls[listed]: name for listed, name in names.items()}

    adding: dict[str, Outline] = {}
    follows_left = last_storage(session, hub).follows_left_for(len(followed))
    for listed, outline in wanted.items():
        url = urls[listed]
        if listed in following or url in following or url in adding or owners.get(url) in named:
            result.skip(outline, "You already follow it.")
        elif listed not in names and url in claimed and claimed[url] is None:
            result.skip(outline, NOT_SHOWN)
        elif len(followed) + len(adding) >= MAX_SUBSCRIPTIONS:
            result.skip(outline, AT_THE_LIMIT)
        elif len(adding) >= follows_left:
            result.skip(outline, HUB_IS_FULL)
        else:
            adding[url] = outline
            if url in owners:
                named.add(owners[url])
    if adding:
        count_new_follows(session, len(adding))
        _subscribe(session, user_id, adding, owners, site_wide, now)
    excluded = defaultdict[tuple[str, str], list[str]](list)
    for listed, (server, handle, _) in names.items():
        excluded[server, handle] += filter(is_basename, wanted[listed].excluded)
    for (server, handle), basenames in list(excluded.items())[:MAX_SUBSCRIPTIONS]:
        add_person_follow(session, user_id, server, handle, now, basenames)
    result.added = len(adding) + sync_accounts(session, [user_id])
    result.made_https = sum(map(_was_http, adding.values()))


def _named_feeds(session: Session, wanted: dict[str, Outline]) -> dict[str, _FeedName]:
    """The outlines that follow a person on one of this hub's servers, even one who is not listed, by URL."""
    names = {
        url: (address[1], address[0], outline.basename)
        for url, outline in wanted.items()
        if (address := parse_address(outline.person or ""))
        and outline.basename
        and is_basename(outline.basename)
    }
    servers = select(Server.name).where(
        among(Server.name, {server for server, _, _ in names.values()}),
        Server.state.in_((State.LISTED, State.SUSPENDED)),
    )
    known = set(session.scalars(servers))
    return {url: name for url, name in names.items() if name[0] in known}


def _current_addresses(session: Session, names: Collection[_FeedName]) -> dict[_FeedName, str]:
    """The current address of each visible feed of these people."""
    feeds = (
        select(Server.name, Person.handle, SharedFeed.basename, SharedFeed.xml_url)
        .join_from(Server, Person, Person.server_id == Server.id)
        .join(SharedFeed, SharedFeed.person_id == Person.id)
        .where(among(Server.name, {server for server, _, _ in names}), is_visible(Person))
        .where(
            among(Person.handle + "@" + Server.name, {f"{handle}@{server}" for server, handle, _ in names})
        )
    )
    return {(server, handle, basename): url for server, handle, basename, url in session.execute(feeds)}


def _subscribe(
    session: Session,
    user_id: int,
    adding: dict[str, Outline],
    owners: dict[str, _FeedName],
    site_wide: set[str],
    now: datetime,
) -> None:
    connection, web = session.connection(), [url for url in adding if url not in owners]
    stored = select(WebFeed.url, WebFeed.id).where(WebFeed.url.in_(web))
    if new := set(web) - set(connection.scalars(stored)):
        connection.execute(
            insert(WebFeed),
            [{"url": url, "created_at": now, "next_read_at": now} for url in web if url in new],
        )
    ids, latest = dict(connection.execute(stored).all()), latest_ids(session)
    shared = select(SharedFeed.xml_url, SharedFeed.title).where(among(SharedFeed.xml_url, owners))
    titles = dict(connection.execute(shared).all())
    gone_titles = {url: gone_title(*name) for url, name in owners.items()}
    rows = [
        {
            **dict(zip(("server", "handle", "basename"), owners.get(url, (None,) * 3), strict=True)),
            "feed_id": ids.get(url),
            "url": url if url in owners else None,
            "title": _own_title(outline, url, titles.get(url), gone_titles.get(url)),
            "folder": clean_folder(outline.folder),
            "was_http": _was_http(outline),
            "site_wide": url in site_wide,
            "backlog_through": latest.share if url in owners else latest.item,
        }
        for url, outline in adding.items()
    ]
    connection.execute(insert(Subscription).values(user_id=user_id, created_at=now), rows)
    adopt_claimed(session, ids.values(), now)


def _was_http(outline: Outline) -> bool:
    return outline.url.lower().removeprefix("feed:").startswith("http:")


def _own_title(outline: Outline, url: str, *default_titles: str | None) -> str | None:
    """The outline's title, or None if an exporter only filled it in: that must not override later renames."""
    title = clean_name(outline.title, MAX_TITLE)
    return None if title in (outline.url, url, publisher_of(url), *default_titles) else title
