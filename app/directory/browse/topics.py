"""Queries for topics, with their people, articles, feeds and related topics."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, select
from sqlalchemy.orm import Session

from app.db.base import begins_with
from app.directory.browse.articles import FACES, articles_by_id
from app.directory.browse.people import NAMED_FEEDS, NAMED_PEOPLE, people_by_id
from app.directory.listings import FEATURED, stored_list
from app.directory.topics import topic_key
from app.directory.trends.score import FEWEST_PEOPLE, PLACES, diverse_top_rows, interleave, round_numbers
from app.models.directory import Article, Person, SharedFeed
from app.models.topics import IS_RESHARED, ArticleTopic, PersonTopic, Topic

_MAX_OPML_PEOPLE = 2000  # people in a topic's OPML; an account cannot follow more feeds than this

_PREVIEW_CHOICES = 3  # topics may share their best article
_RELATED_SAMPLE = 30  # people whose other topics are considered as related


@dataclass(frozen=True)
class TopicPreview:
    topic: Topic
    faces: list[Person]
    best: Article | None


def find_topic(session: Session, name: str, language: str = "") -> Topic | None:
    """Find a topic by any spelling of its name."""
    return session.get(Topic, (topic_key(name), language))


def featured_topics(session: Session, leaders: int, language: str = "") -> tuple[list[str], list[str]]:
    """The featured topics' names: up to `leaders` leading ones, and the rest alphabetically."""
    featured = stored_list(session, FEATURED, language)
    first = [name for name, may_lead in featured if may_lead][:leaders]
    return first, sorted((name for name, _ in featured if name not in first), key=topic_key)


def languages_of(session: Session, topic: Topic) -> list[str]:
    languages = select(Topic.language).where(Topic.key == topic.key, Topic.language != "")
    return list(session.scalars(languages.order_by(Topic.people_count.desc(), Topic.language)))


def topics_with_prefix(session: Session, typed: str, count: int) -> list[Topic]:
    """Topics that start with the typed text: an exact match first, then those on the most domains."""
    key = topic_key(typed)
    with_prefix = select(Topic).where(begins_with(Topic.key, key), Topic.language + "" == "")
    found = session.scalars(with_prefix.order_by(Topic.key).limit(10 * count)).all() if key else []
    shown = [topic for topic in found if topic.key == key or topic.people_count >= FEWEST_PEOPLE]
    return sorted(shown, key=lambda topic: (topic.key != key, -topic.domain_count))[:count]


def article_ids(session: Session, topic: Topic, latest: bool) -> list[int]:
    """A topic's best or newest articles, interleaved by domain set."""
    articles = select(ArticleTopic.article_id, ArticleTopic.sharing_domains).where(
        ArticleTopic.topic == topic.key
    )
    if topic.language:
        articles = articles.where(ArticleTopic.language == topic.language)
    reshared, newest = _best_first(articles)
    rows = diverse_top_rows(session, PLACES, *([newest] if latest else [reshared, newest]))
    return [row.article_id for row in interleave(rows, lambda row: row.sharing_domains)[:PLACES]]


def topic_previews(session: Session, names: Sequence[str], language: str) -> list[TopicPreview]:
    articles = select(ArticleTopic.article_id).where(ArticleTopic.topic == Topic.key)
    if language:
        articles = articles.where(ArticleTopic.language == language)
    keys = list(map(topic_key, names))
    best = (
        each.limit(1).offset(place).scalar_subquery()
        for each in _best_first(articles)
        for place in range(_PREVIEW_CHOICES)
    )
    rows = session.execute(select(Topic, *best).where(Topic.key.in_(keys), Topic.language + "" == language))
    choices = {topic: list(dict.fromkeys(filter(None, ids)))[:_PREVIEW_CHOICES] for topic, *ids in rows}
    people = people_by_id(session, (id for topic in choices for id in topic.people[:FACES]))
    unused, found = articles_by_id(session, (id for ids in choices.values() for id in ids)), []
    for topic in sorted(choices, key=lambda topic: keys.index(topic.key)):
        article = next((unused.pop(id) for id in choices[topic] if id in unused), None)
        found.append(
            TopicPreview(topic, [people[id] for id in topic.people[:FACES] if id in people], article)
        )
    return found


def related_topics(session: Session, topic: Topic, count: int) -> list[Topic]:
    """Other topics of this topic's top people, ranked by how many of their domains use each."""
    their_topics = select(PersonTopic.topic, PersonTopic.domain).where(
        PersonTopic.person_id.in_(topic.people[:_RELATED_SAMPLE])
    )
    domains = defaultdict(set)
    for key, domain in session.connection().execute(their_topics):
        domains[key].add(domain)
    domains.pop(topic.key, None)
    keys = sorted(domains, key=lambda key: (-len(domains[key]), key))
    if topic.domain_count > 1:  # a single domain may then contribute only two
        numbers = round_numbers(keys, lambda key: frozenset(domains[key]), 2)
        keys = [
            key
            for key, round_number in zip(keys, numbers, strict=True)
            if len(domains[key]) > 1 or not round_number
        ]
    keys = keys[: 5 * count]
    found = session.scalars(select(Topic).where(Topic.key.in_(keys), Topic.language + "" == topic.language))
    eligible = [each for each in found if each.people_count >= FEWEST_PEOPLE]
    # Of two that are equally common here, the one that is rarer elsewhere ranks first.
    return sorted(eligible, key=lambda each: (-(len(domains[each.key]) ** 2) / each.domain_count, each.key))[
        :count
    ]


def has_feeds(session: Session, topic: Topic) -> bool:
    """Whether any of a topic's top people has a feed dedicated to it."""
    names = select(SharedFeed.topic).where(SharedFeed.person_id.in_(topic.people)).distinct()
    return topic.key in map(topic_key, filter(None, session.connection().scalars(names).all()))


def topic_feeds(session: Session, topic: Topic) -> Iterator[tuple[str, str, str, str | None]]:
    """Like `visible_feeds`, for the feeds dedicated to a topic. Feeds that only mention it are left out."""
    feeds = NAMED_FEEDS.add_columns(SharedFeed.topic).where(SharedFeed.topic.is_not(None))
    for condition in _opml_people(topic):
        with session.connection().execute(feeds.where(condition).execution_options(yield_per=1000)) as rows:
            yield from (row[:4] for row in rows if topic_key(row.topic) == topic.key)


def topic_people(session: Session, topic: Topic) -> list[Row[str, str, str]]:
    """Like `visible_people`, for those who share under a topic."""
    return sorted(row for each in _opml_people(topic) for row in session.execute(NAMED_PEOPLE.where(each)))


def _best_first(articles: Select[*tuple[Any, ...]]) -> tuple[Select[*tuple[Any, ...]], ...]:
    """The reshared articles by weight, and then all by time, which is the order of the rest."""
    newest = ArticleTopic.last_shared_at.desc()
    return articles.where(IS_RESHARED).order_by(ArticleTopic.weight.desc(), newest), articles.order_by(newest)


def _opml_people(topic: Topic) -> tuple[ColumnElement[bool], ColumnElement[bool]]:
    """A topic's top people, and then the others, so that one large server cannot use up the limit."""
    others = select(PersonTopic.person_id).where(
        PersonTopic.topic == topic.key, PersonTopic.person_id.not_in(topic.people)
    )
    if topic.language:
        others = others.where(PersonTopic.languages.contains(topic.language))
    return Person.id.in_(topic.people), Person.id.in_(others.limit(_MAX_OPML_PEOPLE - len(topic.people)))
