"""Visible people."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from sqlalchemy import Row, Select, func, select
from sqlalchemy.orm import Session, selectinload

from app.directory.browse.paging import Page, window
from app.directory.browse.servers import LISTED, network_totals
from app.directory.visibility import is_visible
from app.models.directory import Article, Person, Server, SharedFeed

PEOPLE_ORDERS = {
    "active": (Person.active_at.desc(), Person.id.desc()),
    "name": (Person.sort_name, Person.id),
    "newest": (Person.id.desc(),),
}
_CANDIDATES = 200


def find_person(session: Session, server: str, handle: str) -> Person | None:
    server_id = select(Server.id).where(Server.name == server).correlate(None).scalar_subquery()
    person = session.scalar(select(Person).where(Person.server_id == server_id, Person.handle == handle))
    return person if person and person.visible else None


def people_by_id(session: Session, ids: Iterable[int], *, with_feeds: bool = False) -> dict[int, Person]:
    people = select(Person).where(Person.id.in_(set(ids)))
    found = session.scalars(people.options(selectinload(Person.feeds)) if with_feeds else people)
    return {person.id: person for person in found if person.visible}


def people_in_order(session: Session, ids: Sequence[int]) -> list[Person]:
    people = people_by_id(session, ids)
    return [people[id] for id in ids if id in people]


def first_feeds(session: Session, ids: Collection[int], most: int) -> dict[int, list[SharedFeed]]:
    """Each of these people's first few feeds, by the person's id."""
    feeds = select(SharedFeed).where(SharedFeed.person_id.in_(ids), SharedFeed.position < most)
    found: dict[int, list[SharedFeed]] = {id: [] for id in ids}
    for feed in session.scalars(feeds.order_by(SharedFeed.position)):
        found[feed.person_id].append(feed)
    return found


def feed_counts(session: Session, ids: Collection[int]) -> Counter[int]:
    counts = select(SharedFeed.person_id, func.count()).where(SharedFeed.person_id.in_(ids))
    return Counter(dict(session.execute(counts.group_by(SharedFeed.person_id)).all()))


def list_people(session: Session, order: str, server: Server | None, page: int, size: int) -> Page[Person]:
    total = server.people_count if server else network_totals(session).people
    number, offset = window(page, size, total)
    ids = _visible_ids(order).where(*([Person.server_id == server.id] if server else []))
    # Skipping to a deep page walks the index alone; only that page's people are loaded.
    return Page(
        people_in_order(session, session.scalars(ids.offset(offset).limit(size)).all()), number, size, total
    )


def people_to_follow(session: Session, count: int) -> list[Person]:
    """Recently active people, from as many servers as possible."""
    recent = session.execute(_visible_ids("active").add_columns(Person.server_id).limit(_CANDIDATES)).all()
    seen: Counter[int] = Counter()
    turn = {}
    for person_id, server_id in recent:
        turn[person_id] = seen[server_id]
        seen[server_id] += 1
    return people_in_order(session, sorted(turn, key=turn.__getitem__)[:count])


def kindred(
    session: Session, person: Person, articles: Iterable[Article], count: int
) -> list[tuple[Person, int]]:
    """Who else lately shared the most of these articles, and how many."""
    overlap = Counter(id for article in articles for id in article.latest_sharers if id != person.id)
    return [
        (other, overlap[other.id])
        for other in people_in_order(session, [id for id, _ in overlap.most_common(count)])
    ]


def active_addresses(session: Session, count: int) -> Sequence[tuple[str, str]]:
    """(server, handle) of the most recently active."""
    server = select(Server.name).where(Server.id == Person.server_id).scalar_subquery()
    return session.execute(_visible_ids("active").with_only_columns(server, Person.handle).limit(count)).all()


def visible_feeds(session: Session, of: Server | Person | None) -> Iterator[Row[str, str, str, str | None]]:
    """(server, title, address, page) of one person's feeds, one server's, or everyone's."""
    feeds = (
        select(Server.name, SharedFeed.title, SharedFeed.xml_url, SharedFeed.html_url)
        .join_from(Server, Person)
        .join(SharedFeed, SharedFeed.person_id == Person.id)
        .where(LISTED, is_visible(Person))
        .order_by(Server.name, Person.handle, SharedFeed.position)
    )
    theirs = feeds.where(type(of).id == of.id) if of else feeds
    with session.connection().execute(theirs.execution_options(yield_per=1000)) as rows:
        yield from rows


def _visible_ids(order: str) -> Select[int]:
    return select(Person.id).where(Person.visible).order_by(*PEOPLE_ORDERS[order])
