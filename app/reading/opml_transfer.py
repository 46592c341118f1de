"""Importing and exporting an account's follows as OPML."""

from dataclasses import dataclass, field

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from app.hub import Hub
from app.models.bulk import among
from app.models.reading import Follow, WebFeed
from app.parsing.model import ParseError
from app.parsing.opml import Outline, read_opml, write_opml
from app.protocol.fields import JsonObject, clean
from app.protocol.urls import MAX_URL_LENGTH, publisher_of
from app.reading.addresses import feed_address
from app.reading.errors import Fault, ReadingError
from app.reading.followed import list_follows
from app.reading.follows import AT_THE_LIMIT, MAX_FOLLOWS, MAX_TITLE, tidy, tidy_folder
from app.workload import parsing

MAX_OPML_BYTES = 5 * 1024 * 1024
MAX_OUTLINES = 20_000
TOO_LARGE = f"An OPML file can be {MAX_OPML_BYTES >> 20} MB at most."


@dataclass
class Imported:
    added: int = 0
    skipped: list[JsonObject] = field(default_factory=list)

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
            url = feed_address(outline.url)
        except ReadingError as error:
            result.skip(outline, str(error))
            continue
        if url in wanted:
            result.skip(outline, "The file lists it more than once.")
        else:
            wanted[url] = outline
    with hub.db.write() as session:
        _follow_all(session, hub, user_id, wanted, result)
    return result


def export_opml(session: Session, user_id: int, title: str) -> bytes:
    followed = list_follows(session, user_id)
    return write_opml(
        title, (Outline(each.url, each.title, tuple(each.folder), each.site_url) for each in followed)
    )


def _follow_all(
    session: Session, hub: Hub, user_id: int, wanted: dict[str, Outline], result: Imported
) -> None:
    now, connection = hub.now(), session.connection()
    following = set(session.scalars(select(WebFeed.url).join(Follow).where(Follow.user_id == user_id)))
    signposts = select(WebFeed.url, WebFeed.moved_to).where(WebFeed.next_read_at > now)
    moves = dict(connection.execute(signposts.where(among(connection, WebFeed.url, wanted))).all())

    adding: dict[str, Outline] = {}
    for listed, outline in wanted.items():
        url = moves.get(listed) or listed
        if url in following or url in adding:
            result.skip(outline, "You already follow it.")
        elif len(following) + len(adding) >= MAX_FOLLOWS:
            result.skip(outline, AT_THE_LIMIT)
        else:
            adding[url] = outline
    if not adding:
        return

    copies = select(WebFeed.url, WebFeed.id).where(WebFeed.url.in_(adding))
    if new := adding.keys() - set(connection.scalars(copies)):
        rows = [{"url": url, "created_at": now, "next_read_at": now} for url in adding if url in new]
        connection.execute(insert(WebFeed), rows)
    ids = dict(connection.execute(copies).all())
    follows = [
        {"feed_id": ids[url], "title": _own_title(outline, url), "folder": tidy_folder(outline.folder)}
        for url, outline in adding.items()
    ]
    connection.execute(insert(Follow).values(user_id=user_id, created_at=now), follows)
    result.added = len(follows)


def _own_title(outline: Outline, url: str) -> str | None:
    """Exporters fill in an address for want of a title, and that should not outlast the feed's own."""
    title = tidy(outline.title, MAX_TITLE)
    return None if title in (outline.url, url, publisher_of(url)) else title
