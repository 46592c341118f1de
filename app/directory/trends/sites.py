"""Who shares from which site, kept up to date so that suggesting people never reads their shares."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, delete, func, select, update
from sqlalchemy.orm import Session

from app.db.sql import among, insert_rows
from app.directory.dirty import mark_sites_dirty, next_batch
from app.directory.trends.score import interleave
from app.models.directory import Person, Server
from app.models.topics import DirtySite, PersonSite, Site

SITES_PER_PERSON, PEOPLE_PER_SITE = 200, 50

_ROWS_PER_WRITE = 20_000
_COLUMNS = ("person_id", "site", "share_count", "latest_article_id")
_DIRTY_SITES = select(
    DirtySite.name, select(func.count()).where(PersonSite.site == DirtySite.name).scalar_subquery()
).limit(2000)

SiteRow = tuple[int, str, int, int]  # the values of `_COLUMNS`


def site_rows(person_id: int, shares: Sequence[Any]) -> list[SiteRow]:
    """A person's main sites, from their shares, newest first."""
    by_site = defaultdict(list)
    for article_id, site in {share.article_id: share.publisher for share in shares}.items():
        by_site[site].append(article_id)
    main = sorted(by_site.items(), key=lambda pair: -len(pair[1]))[:SITES_PER_PERSON]
    return [(person_id, site, len(ids), ids[0]) for site, ids in main]


def replace_sites(session: Session, person_ids: list[int], rows: list[SiteRow]) -> None:
    """Replace these people's rows, writing only those that differ, and mark their sites dirty."""
    connection = session.connection()
    columns = select(*(getattr(PersonSite, name) for name in _COLUMNS))
    stored = set(map(tuple, connection.execute(columns.where(among(PersonSite.person_id, person_ids)))))
    gone, new = stored.difference(rows), [row for row in rows if row not in stored]
    if gone:
        pair = PersonSite.person_id == bindparam("person"), PersonSite.site == bindparam("name")
        connection.execute(
            delete(PersonSite).where(*pair), [{"person": row[0], "name": row[1]} for row in gone]
        )
    insert_rows(connection, PersonSite, _COLUMNS, new)
    mark_sites_dirty(session, {row[1] for row in (*gone, *new)})


def recompute_sites(session: Session) -> bool:
    """Recompute one batch of dirty sites. Returns False if there were none."""
    if not (names := next_batch(session, _DIRTY_SITES, _ROWS_PER_WRITE)):
        return False
    connection, sharers = session.connection(), defaultdict(list)
    rows = (
        select(PersonSite.site, PersonSite.share_count, PersonSite.person_id, Server.domain)
        .join_from(PersonSite, Person, Person.id == PersonSite.person_id)
        .join(Server, Server.id == Person.server_id)
        .where(among(PersonSite.site, names))
    )
    for site, count, person_id, domain in connection.execute(rows).all():
        sharers[site].append((-count, person_id, domain))
    # Rows keep their ids, which the addresses of result pages hold.
    stored = dict(connection.execute(select(Site.name, Site.id).where(among(Site.name, names))).all())
    changed, added = [], []
    for name, people in sharers.items():
        ids = [id for _, id, _ in interleave(sorted(people), lambda each: each[2], 1)[:PEOPLE_PER_SITE]]
        if name in stored:
            changed.append({"site": stored.pop(name), "people_count": len(people), "people": ids})
        else:
            added.append((name, len(people), ids))
    if changed:
        connection.execute(update(Site).where(Site.id == bindparam("site")), changed)
    insert_rows(connection, Site, ("name", "people_count", "people"), added)
    connection.execute(delete(Site).where(among(Site.id, stored.values())))
    connection.execute(delete(DirtySite).where(among(DirtySite.name, names)))
    return True
