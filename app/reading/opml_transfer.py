"""Importing and exporting an account's follows as OPML."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from app.directory.browse.shared_feeds import claimed_feeds, owners_of
from app.directory.subscribers import sync_accounts
from app.directory.visibility import is_visible
from app.hub import Hub
from app.models.directory import Person, Server, SharedFeed
from app.models.failures import DatabaseBusyError
from app.models.in_list import among
from app.models.reading import MAX_SUBSCRIPTIONS, PersonFollow, Subscription, WebFeed
from app.parsing.model import ParseError
from app.parsing.opml import Outline, read_opml, write_opml
from app.protocol.fields import JsonObject, clean
from app.protocol.names import parse_address
from app.protocol.roster import is_basename
from app.protocol.urls import MAX_URL_LENGTH, publisher_of
from app.reading.addresses import feed_address
from app.reading.adoption import adopt_claimed
from app.reading.errors import NOT_SHOWN, Fault, ReadingError
from app.reading.filing import MAX_TITLE, tidy, tidy_folder
from app.reading.followed import list_follows
from app.reading.follows import AT_THE_LIMIT, HUB_IS_FULL, add_person_follow
from app.reading.platforms import platform_feed
from app.reading.quotas import count_new_follows, last_storage, measure_if_full, trim_account, trim_total
from app.reading.timeline_query import latest_ids
from app.workload import parsing

MAX_OPML_BYTES = 5 * 1024 * 1024
MAX_OUTLINES = 20_000
TOO_LARGE = f"An OPML file can be {MAX_OPML_BYTES >> 20} MB at most."


@dataclass
class Imported:
    added: int = 0
    skipped: list[JsonObject] = field(default_factory=list)
    made_https: int = 0  # of those added

    def skip(self, outline: Outline, reason: str) -> None:
        self.skipped.append({"url": clean(outline.url[:MAX_URL_LENGTH]), "reason": reason})


def import_opml(hub: Hub, user_id: int, source: bytes | str) -> Imported:
    """Nothing is fetched here: new feeds are due at once, and the scheduler reads them."""
    if len(source if isinstance(source, bytes) else source.encode(errors="replace")) > MAX_OPML_BYTES:
        raise ReadingError(Fault.TOO_LARGE, TOO_LARGE)
    hub.db.end_snapshot()
    try:
        with parsing(len(source)):
            outlines = read_opml(source)
    except ParseError as error:
        raise ReadingError(Fault.BAD_REQUEST, f"The file cannot be imported: {error}.") from error

    result, wanted = Imported(), dict[str, Outline]()
    if surplus := outlines[MAX_OUTLINES:]:
        result.skip(
            surplus[0], f"Only a file's first {MAX_OUTLINES:,} feeds are read: {len(surplus):,} were left."
        )
    for outline in outlines[:MAX_OUTLINES]:
        try:
            url = platform_feed(feed_address(outline.url))
        except ReadingError as error:
            result.skip(outline, str(error))
            continue
        if url in wanted:
            result.skip(outline, "The file lists it more than once.")
        else:
            wanted[url] = outline
    measure_if_full(hub, min(len(wanted), MAX_SUBSCRIPTIONS))
    with hub.db.write() as session:
        _follow_all(session, hub, user_id, wanted, result)
    with suppress(DatabaseBusyError):  # the follows are in, and a job trims too
        trim_account(hub, user_id)
        trim_total(hub)
    return result


def export_opml(session: Session, user_id: int, title: str) -> bytes:
    people = session.scalars(select(PersonFollow).filter_by(user_id=user_id))
    excluded, outlines = {(each.server, each.handle): tuple(each.excluded) for each in people}, []
    for each in list_follows(session, user_id):
        outline = Outline(each.url, each.title, tuple(each.folder), each.site_url)
        if (owner := each.person) and owner.is_followed:
            left_out = excluded.pop((owner.server, owner.handle), ())  # on one of their lines only
            outline = replace(outline, person=owner.address, basename=owner.basename, excluded=left_out)
        outlines.append(outline)
    return write_opml(title, outlines)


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
    moves, site_wide = (
        {row.url: row.moved_to for row in rows},
        {row.moved_to for row in rows if row.page.get("siteWide")},
    )
    people = _listed_people(session, wanted.values())
    urls = {
        listed: people[outline.person].get(outline.basename)
        if outline.person in people
        else moves.get(listed, listed)
        for listed, outline in wanted.items()
    }
    addresses = set(filter(None, urls.values()))
    claimed, owners = claimed_feeds(session, addresses), owners_of(session, addresses)

    adding: dict[str, Outline] = {}
    follows_left = last_storage(session, hub).follows_left_for(len(followed))
    for listed, outline in wanted.items():
        url = urls[listed]
        if listed in following or url in following or url in adding or owners.get(url or "") in named:
            result.skip(outline, "You already follow it.")
        elif url is None:
            result.skip(outline, "Its owner no longer lists it.")
        elif url in claimed and claimed[url] is None:
            result.skip(outline, NOT_SHOWN)
        elif len(followed) + len(adding) >= MAX_SUBSCRIPTIONS:
            result.skip(outline, AT_THE_LIMIT)
        elif len(adding) >= follows_left:
            result.skip(outline, HUB_IS_FULL)
        else:
            adding[url] = outline
    if adding:
        count_new_follows(session, len(adding))
        _subscribe(session, user_id, adding, owners, site_wide, now)
    excluded = {address: list[str]() for address in people}
    for outline in wanted.values():
        if outline.person in excluded:
            excluded[outline.person] += filter(is_basename, outline.excluded)
    for address, basenames in excluded.items():
        handle, _, server = address.partition("@")
        add_person_follow(session, user_id, server, handle, now, basenames)
    result.added = len(adding) + sync_accounts(session, [user_id])
    result.made_https = sum(map(_was_http, adding.values()))


def _listed_people(session: Session, outlines: Iterable[Outline]) -> dict[str, dict[str | None, str]]:
    """The present address of each feed, by basename, of the visible people whom these follow as a whole."""
    wanted = list(dict.fromkeys(outline.person for outline in outlines if outline.person))[:MAX_SUBSCRIPTIONS]
    names = [name for address in wanted if (name := parse_address(address))]
    address = Person.handle + "@" + Server.name
    feeds = (
        select(address, SharedFeed.basename, SharedFeed.xml_url)
        .join_from(Server, Person, Person.server_id == Server.id)
        .join(SharedFeed, SharedFeed.person_id == Person.id)
        .where(among(Server.name, {server for _, server in names}), is_visible(Person))
        .where(among(address, {"@".join(name) for name in names}))
    )
    people: dict[str, dict[str | None, str]] = defaultdict(dict)
    for person, basename, url in session.connection().execute(feeds):
        people[person][basename] = url
    return people


def _subscribe(
    session: Session,
    user_id: int,
    adding: dict[str, Outline],
    owners: dict[str, tuple[str, str, str]],
    site_wide: set[str],
    now: datetime,
) -> None:
    connection, web = session.connection(), [url for url in adding if url not in owners]
    copies = select(WebFeed.url, WebFeed.id).where(WebFeed.url.in_(web))
    if new := set(web) - set(connection.scalars(copies)):
        connection.execute(
            insert(WebFeed),
            [{"url": url, "created_at": now, "next_read_at": now} for url in web if url in new],
        )
    ids, latest = dict(connection.execute(copies).all()), latest_ids(session)
    rows = [
        {
            **dict(zip(("server", "handle", "basename"), owners.get(url, (None,) * 3), strict=True)),
            "feed_id": ids.get(url),
            "url": url if url in owners else None,
            "title": _own_title(outline, url),
            "folder": tidy_folder(outline.folder),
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


def _own_title(outline: Outline, url: str) -> str | None:
    """Exporters fill in an address when there is no title, and that must not override the feed's own."""
    title = tidy(outline.title, MAX_TITLE)
    return None if title in (outline.url, url, publisher_of(url)) else title
