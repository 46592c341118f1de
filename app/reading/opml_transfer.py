"""Importing and exporting an account's follows as OPML."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from app.directory.browse.shared_feeds import claimed_feeds, owners_of
from app.hub import Hub
from app.models.failures import DatabaseBusyError
from app.models.in_list import among
from app.models.reading import Follow, WebFeed
from app.parsing.model import ParseError
from app.parsing.opml import Outline, read_opml, write_opml
from app.protocol.fields import JsonObject, clean
from app.protocol.urls import MAX_URL_LENGTH, publisher_of
from app.reading.addresses import feed_address
from app.reading.adoption import adopt_claimed
from app.reading.errors import NOT_SHOWN, Fault, ReadingError
from app.reading.filing import MAX_TITLE, tidy, tidy_folder
from app.reading.followed import describe, list_follows
from app.reading.follows import AT_THE_LIMIT, HUB_IS_FULL
from app.reading.platforms import platform_feed
from app.reading.quotas import count_new_follows, last_storage, measure_if_full, trim_account, trim_total
from app.reading.sources import MAX_FOLLOWS, follows_changed, resolve
from app.reading.streams import SHARES, WEB_ITEMS, highest_ids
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
    measure_if_full(hub, min(len(wanted), MAX_FOLLOWS))
    with hub.db.write() as session:
        _follow_all(session, hub, user_id, wanted, result)
    with suppress(DatabaseBusyError):  # the follows are in, and a job trims too
        trim_account(hub, user_id)
        trim_total(hub)
    return result


def export_opml(session: Session, user_id: int, title: str) -> bytes:
    followed = list_follows(session, user_id)
    return write_opml(
        title, (Outline(each.url, each.title, tuple(each.folder), each.site_url) for each in followed)
    )


def _follow_all(
    session: Session, hub: Hub, user_id: int, wanted: dict[str, Outline], result: Imported
) -> None:
    now, connection, sources = hub.now(), session.connection(), resolve(session, user_id).by_id.values()
    following = {each.url for each in describe(session, sources)}
    named = {(each.follow.server, each.follow.handle, each.basename) for each in sources}
    signposts = select(WebFeed.url, WebFeed.moved_to, WebFeed.page).where(
        WebFeed.next_read_at > now, WebFeed.moved_to.is_not(None), among(WebFeed.url, wanted)
    )
    rows = connection.execute(signposts).all()
    moves, site_wide = (
        {row.url: row.moved_to for row in rows},
        {row.moved_to for row in rows if row.page.get("siteWide")},
    )
    urls = {listed: moves.get(listed) or listed for listed in wanted}
    claimed, owners = claimed_feeds(session, urls.values()), owners_of(session, set(urls.values()))

    adding: dict[str, Outline] = {}
    follows_left = last_storage(session, hub).follows_left
    for listed, outline in wanted.items():
        url = urls[listed]
        if url in following or url in adding or owners.get(url) in named:
            result.skip(outline, "You already follow it.")
        elif url in claimed and claimed[url] is None:
            result.skip(outline, NOT_SHOWN)
        elif len(sources) + len(adding) >= MAX_FOLLOWS:
            result.skip(outline, AT_THE_LIMIT)
        elif len(adding) >= follows_left:
            result.skip(outline, HUB_IS_FULL)
        else:
            adding[url] = outline
    if adding:
        count_new_follows(session, len(adding))
        _insert_follows(session, user_id, adding, owners, site_wide, now)
    result.added, result.made_https = len(adding), sum(map(_was_http, adding.values()))


def _insert_follows(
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
    ids, highest, rows = dict(connection.execute(copies).all()), highest_ids(session), []
    excluded = select(Follow.server, Follow.handle, Follow.basename, Follow.id).where(
        Follow.user_id == user_id, Follow.excluded
    )
    taken_back = {owners.get(url) for url in adding}
    connection.execute(
        delete(Follow).where(
            Follow.id.in_([row.id for row in connection.execute(excluded) if row[:3] in taken_back])
        )
    )
    for url, outline in adding.items():
        target = dict(zip(("server", "handle", "basename"), owners.get(url, (None,) * 3), strict=True))
        own = {
            "title": _own_title(outline, url),
            "folder": tidy_folder(outline.folder),
            "was_http": _was_http(outline),
            "site_wide": url in site_wide,
        }
        backlog = highest[(SHARES if url in owners else WEB_ITEMS).number]
        rows.append(
            target
            | own
            | {"feed_id": ids.get(url), "url": url if url in owners else None, "backlog_through": backlog}
        )
    connection.execute(insert(Follow).values(user_id=user_id, created_at=now), rows)
    adopt_claimed(session, ids.values(), now)
    follows_changed(session, [user_id])


def _was_http(outline: Outline) -> bool:
    return outline.url.lower().removeprefix("feed:").startswith("http:")


def _own_title(outline: Outline, url: str) -> str | None:
    """Exporters fill in an address when there is no title, and that must not override the feed's own."""
    title = tidy(outline.title, MAX_TITLE)
    return None if title in (outline.url, url, publisher_of(url)) else title
