"""Topics, with their people, articles, feeds and neighbours."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.base import begins_with
from app.directory.browse.articles import FACES, articles_by_id
from app.directory.browse.people import NAMED_FEEDS, people_by_id
from app.directory.listings import FEATURED, stored_list
from app.directory.topics import topic_key
from app.directory.trends.score import FEWEST_PEOPLE, PLACES, in_rounds, rounds, without_floods
from app.models.directory import Article, Person, SharedFeed
from app.models.topics import ArticleTopic, PersonTopic, Topic

MOST_FEEDS = 2000  # people in a topic's OPML: an account may follow no more feeds

_BEST_FIRST = ArticleTopic.weight.desc(), ArticleTopic.last_shared_at.desc()
_PEOPLE_ASKED = 30  # for their other topics


@dataclass(frozen=True)
class TopicPreview:
    topic: Topic
    faces: list[Person]
    best: Article | None


def find_topic(session: Session, name: str, language: str = "") -> Topic | None:
    """By any spelling."""
    return session.get(Topic, (topic_key(name), language))


def featured_topics(session: Session, leaders: int, language: str = "") -> tuple[list[str], list[str]]:
    """The names of the first few, and of the rest."""
    featured = stored_list(session, FEATURED, language)
    first = [name for name, may_lead in featured if may_lead][:leaders]
    return first, sorted((name for name, _ in featured if name not in first), key=topic_key)


def languages_of(session: Session, topic: Topic) -> list[str]:
    theirs = select(Topic.language).where(Topic.key == topic.key, Topic.language != "")
    return list(session.scalars(theirs.order_by(Topic.people_count.desc(), Topic.language)))


def topics_beginning(session: Session, typed: str, count: int) -> list[Topic]:
    """The one that it names, and then the widest."""
    key = topic_key(typed)
    begun = select(Topic).where(begins_with(Topic.key, key), Topic.language + "" == "")
    found = session.scalars(begun.order_by(Topic.key).limit(10 * count)).all() if key else []
    shown = [topic for topic in found if topic.key == key or topic.people_count >= FEWEST_PEOPLE]
    return sorted(shown, key=lambda topic: (topic.key != key, -topic.domain_count))[:count]


def article_ids(session: Session, topic: Topic, latest: bool) -> list[int]:
    """The best hundred or the newest, with each set of domains taking ten places at a time."""
    filed = select(ArticleTopic.article_id, ArticleTopic.sharing_domains).where(
        ArticleTopic.topic == topic.key
    )
    if topic.language:
        filed = filed.where(ArticleTopic.language == topic.language)
    rows = without_floods(session, filed.order_by(*_BEST_FIRST[latest:]), PLACES)
    return [row.article_id for row in in_rounds(rows, lambda row: row.sharing_domains)[:PLACES]]


def topic_previews(session: Session, names: Sequence[str], language: str) -> list[TopicPreview]:
    best = select(ArticleTopic.article_id).where(ArticleTopic.topic == Topic.key)
    best = best.where(*([ArticleTopic.language == language] if language else [])).order_by(*_BEST_FIRST)
    keys = list(map(topic_key, names))
    topics = select(Topic, *(best.limit(1).offset(place).scalar_subquery() for place in range(3)))
    rows = session.execute(topics.where(Topic.key.in_(keys), Topic.language + "" == language)).all()
    people = people_by_id(session, (id for row in rows for id in row[0].people[:FACES]))
    unused, found = articles_by_id(session, (id for row in rows for id in row[1:] if id)), []
    for topic, *ids in sorted(rows, key=lambda row: keys.index(row[0].key)):
        article = next((unused.pop(id) for id in ids if id in unused), None)  # topics may share a best one
        found.append(
            TopicPreview(topic, [people[id] for id in topic.people[:FACES] if id in people], article)
        )
    return found


def related_topics(session: Session, topic: Topic, count: int) -> list[Topic]:
    """The other topics of its first people, by how many of their domains have each."""
    theirs = select(PersonTopic.topic, PersonTopic.domain).where(
        PersonTopic.person_id.in_(topic.people[:_PEOPLE_ASKED])
    )
    domains = defaultdict(set)
    for key, domain in session.connection().execute(theirs):
        domains[key].add(domain)
    domains.pop(topic.key, None)
    keys = sorted(domains, key=lambda key: (-len(domains[key]), key))
    if topic.domain_count > 1:  # one domain alone may then name two
        turns = rounds(keys, lambda key: frozenset(domains[key]), 2)
        keys = [key for key, later in zip(keys, turns, strict=True) if len(domains[key]) > 1 or not later]
    keys = keys[: 5 * count]
    found = session.scalars(select(Topic).where(Topic.key.in_(keys), Topic.language + "" == topic.language))
    wide = [each for each in found if each.people_count >= FEWEST_PEOPLE]
    # Of two that are equally common here, the one that is rarer elsewhere ranks first.
    return sorted(wide, key=lambda each: (-(len(domains[each.key]) ** 2) / each.domain_count, each.key))[
        :count
    ]


def has_feeds(session: Session, topic: Topic) -> bool:
    """Whether any of its first people has a feed that is named for it."""
    names = select(SharedFeed.topic).where(SharedFeed.person_id.in_(topic.people)).distinct()
    return topic.key in map(topic_key, filter(None, session.connection().scalars(names).all()))


def topic_feeds(session: Session, topic: Topic) -> Iterator[tuple[str, str, str, str | None]]:
    """As `visible_feeds`, for the feeds that are named for it. One that only mentions it has much else."""
    users = select(PersonTopic.person_id).where(PersonTopic.topic == topic.key)
    if topic.language:
        users = users.where(PersonTopic.languages.contains(topic.language))
    feeds = NAMED_FEEDS.add_columns(SharedFeed.topic).where(SharedFeed.topic.is_not(None))
    # Its first people go first, so that one large server cannot use up the limit.
    others = users.where(PersonTopic.person_id.not_in(topic.people)).limit(MOST_FEEDS - len(topic.people))
    for whose in (Person.id.in_(topic.people), Person.id.in_(others)):
        with session.connection().execute(feeds.where(whose).execution_options(yield_per=1000)) as rows:
            yield from (row[:4] for row in rows if topic_key(row.topic) == topic.key)
