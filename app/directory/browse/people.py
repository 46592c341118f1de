"""Visible people."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from sqlalchemy import Row, Select, case, exists, func, or_, select
from sqlalchemy.orm import Session, aliased, selectinload

from app.directory.browse.paging import Page, window
from app.directory.browse.servers import LISTED, network_totals
from app.directory.trends.score import in_rounds
from app.directory.visibility import is_visible
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.models.in_list import among_parameter
from app.models.interests import PersonLanguage

PEOPLE_ORDERS = {
    "active": (Person.active_at.desc(), Person.id.desc()),
    "name": (Person.sort_name, Person.id),
    "newest": (Person.id.desc(),),
}
_LANGUAGE_ORDERS = {
    "active": (PersonLanguage.active_at.desc(), PersonLanguage.person_id.desc()),
    "name": (PersonLanguage.sort_name, PersonLanguage.person_id),
    "newest": (PersonLanguage.person_id.desc(),),
}
_CANDIDATES = 200

# In another reader, a feed called "Saved" must still say whose it is.
_SAYS_WHOSE = or_(
    *(
        func.lower(func.substr(SharedFeed.title, 1, func.length(name) + 1)).in_(
            [func.lower(name + after) for after in ("", " ", "’", "'", ":")]
        )
        for name in (Person.display_name, Person.handle)
    )
)
NAMED_FEEDS = (
    select(
        Server.name,
        case((_SAYS_WHOSE, SharedFeed.title), else_=Person.display_name + " · " + SharedFeed.title),
    )
    .add_columns(SharedFeed.xml_url, SharedFeed.html_url)
    .join_from(Server, Person)
    .join(SharedFeed, SharedFeed.person_id == Person.id)
    .where(is_visible(Person), ~SharedFeed.hidden)
)
_THESE = among_parameter(Person.id, "ids")
_PEOPLE = select(Person).where(_THESE)
_DOMAINS = select(Person.id, Server.domain).join(Server).where(_THESE, is_visible(Person))
_WITH_FEEDS = select(Person.id).where(
    _THESE, exists().where(SharedFeed.person_id == Person.id, ~SharedFeed.hidden)
)


def find_person(session: Session, server: str, handle: str) -> Person | None:
    server_id = select(Server.id).where(Server.name == server).correlate(None).scalar_subquery()
    person = session.scalar(select(Person).where(Person.server_id == server_id, Person.handle == handle))
    return person if person and person.visible else None


def people_by_id(session: Session, ids: Iterable[int], *, with_feeds: bool = False) -> dict[int, Person]:
    people = _PEOPLE.options(selectinload(Person.feeds)) if with_feeds else _PEOPLE
    found = session.scalars(people, {"ids": list(set(ids))})
    return {person.id: person for person in found if person.visible}


def people_in_order(session: Session, ids: Sequence[int]) -> list[Person]:
    people = people_by_id(session, ids)
    return [people[id] for id in ids if id in people]


def first_feeds(session: Session, ids: Collection[int], most: int) -> dict[int, list[SharedFeed]]:
    """Each of these people's first few feeds, by the person's id."""
    feeds = select(SharedFeed).where(
        SharedFeed.person_id.in_(ids), SharedFeed.position < most, ~SharedFeed.hidden
    )
    found: dict[int, list[SharedFeed]] = {id: [] for id in ids}
    for feed in session.scalars(feeds.order_by(SharedFeed.position)):
        found[feed.person_id].append(feed)
    return found


def feed_counts(session: Session, ids: Collection[int]) -> Counter[int]:
    counts = select(SharedFeed.person_id, func.count()).where(
        SharedFeed.person_id.in_(ids), ~SharedFeed.hidden
    )
    return Counter(dict(session.execute(counts.group_by(SharedFeed.person_id)).all()))


def list_people(
    session: Session, order: str, server: Server | None, page: int, size: int, language: str = ""
) -> Page[Person]:
    if language:
        ids = select(PersonLanguage.person_id).where(PersonLanguage.language == language)
        ids = ids.where(*([PersonLanguage.server_id == server.id] if server else []))
        total = session.scalar(ids.with_only_columns(func.count())) or 0
        ids = ids.order_by(*_LANGUAGE_ORDERS[order])
    else:
        total = server.people_count if server else network_totals(session).people
        ids = _visible_ids(order).where(*([Person.server_id == server.id] if server else []))
    number, offset = window(page, size, total)
    # Skipping to a deep page walks the index alone; only that page's people are loaded.
    return Page(
        people_in_order(session, session.scalars(ids.offset(offset).limit(size)).all()), number, size, total
    )


def people_in_turns(session: Session, weights: Counter[int], count: int) -> list[Person]:
    """The highest weighted people, by id. A domain's third comes after every other domain's first two."""
    candidates = [id for id, _ in weights.most_common(_CANDIDATES)]
    domains = dict(session.execute(_DOMAINS, {"ids": candidates}).all())
    in_turns = in_rounds([id for id in candidates if id in domains], domains.get, 2)
    return people_in_order(session, in_turns[:count])


def who_has_feeds(session: Session, ids: Collection[int]) -> set[int]:
    """Those of these people who have anything to follow."""
    return set(session.scalars(_WITH_FEEDS, {"ids": list(ids)}))


def people_to_follow(session: Session, count: int) -> list[Person]:
    """Recently active people, from as many servers as possible."""
    recent = session.execute(_visible_ids("active").add_columns(Person.server_id).limit(_CANDIDATES)).all()
    return people_in_order(
        session, [row.id for row in in_rounds(list(recent), lambda row: row.server_id, 1)[:count]]
    )


def kindred(
    session: Session, person: Person, articles: Iterable[Article], count: int
) -> list[tuple[Person, int]]:
    """Who else lately shared the most of these articles, and how many they have in common in all."""
    overlap = Counter(id for article in articles for id in article.latest_sharers if id != person.id)
    others, own = people_in_turns(session, overlap, count), aliased(Share)
    in_common = (
        select(Share.person_id, func.count(Share.article_id.distinct()))
        .join(Article)
        .where(Share.person_id.in_([other.id for other in others]), is_visible(Article))
        .where((Share.article_id + 0).in_(select(own.article_id).where(own.person_id == person.id)))
    )
    counts = dict(session.execute(in_common.group_by(Share.person_id)).all())
    return sorted(
        ((other, counts[other.id]) for other in others if other.id in counts), key=lambda pair: -pair[1]
    )


def active_addresses(session: Session, count: int) -> Sequence[tuple[str, str]]:
    """(server, handle) of the most recently active."""
    server = select(Server.name).where(Server.id == Person.server_id).scalar_subquery()
    return session.execute(_visible_ids("active").with_only_columns(server, Person.handle).limit(count)).all()


def visible_feeds(
    session: Session, of: Server | Person | None, language: str = ""
) -> Iterator[Row[str, str, str, str | None]]:
    """(server, title, address, page) of one person's feeds, one server's, or everyone's."""
    feeds = NAMED_FEEDS.where(LISTED).order_by(Server.name, Person.handle, SharedFeed.position)
    if of:
        feeds = feeds.where(type(of).id == of.id)
    if language:
        feeds = feeds.where(
            exists().where(PersonLanguage.language == language, PersonLanguage.person_id == Person.id)
        )
    with session.connection().execute(feeds.execution_options(yield_per=1000)) as rows:
        yield from rows


def _visible_ids(order: str) -> Select[int]:
    return select(Person.id).where(Person.visible).order_by(*PEOPLE_ORDERS[order])
