"""Recomputing dirty people's interests (topics, languages and publishers), and then dirty sites and topics.

A topic's rows are aggregated from its people. The stored lists of top and featured topics are rebuilt once no
topic is dirty.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, exists, func, insert, select, update
from sqlalchemy.orm import Session

from app.db.sql import among
from app.directory.dirty import SHARES_PER_WRITE, any_dirty_interests, drain, mark_topics_dirty, next_batch
from app.directory.listings import FEATURED, TOPICS, later_than, store_lists
from app.directory.search_terms import person_terms
from app.directory.shapes import topic_shape
from app.directory.topics import topic_key, topics_of_share
from app.directory.trends.score import FEWEST_PEOPLE, diverse_top_rows, fingerprint, interleave, round_numbers
from app.directory.trends.sites import recompute_sites, replace_sites, site_rows
from app.directory.visibility import is_visible, load_hidden
from app.hub import Hub
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.models.state import mark_changed
from app.models.topics import DirtyPerson, DirtyTopic, PersonLanguage, PersonTopic, Topic

_SHARES_PER_PERSON, TOPICS_PER_PERSON = 2000, 200
_INTERESTS_PER_WRITE = 200
_TOPICS_SHOWN, _PUBLISHERS_SHOWN = 8, 5
# Someone shares in a language if this fraction of their articles are in it, or this many.
_LANGUAGE_FRACTION, _LANGUAGE_ARTICLES = 0.1, 20
TOPICS_LISTED, PEOPLE_LISTED = 200, 100
_FEW_TOPICS = 48
_TOPICS_PER_WRITE, _PEOPLE_PER_WRITE = 1000, 20_000

_RECENT_SHARES = (
    select(Share.article_id, Share.feed_id, Share.topics, Article.publisher, Article.language)
    .join(Article)
    .where(Share.person_id == bindparam("person"), is_visible(Article))
    .order_by(Share.shared_at.desc())
    .limit(_SHARES_PER_PERSON)
)
_PERSON_TOPIC_COLUMNS = ("topic", "person_id", "domain", "name", "article_count", "languages")
_TOPIC_COLUMNS = ("key", "language", "name", "people_count", "domain_count", "sharing_domains", "people")
_DIRTY_TOPICS = select(
    DirtyTopic.key, select(func.count()).where(PersonTopic.topic == DirtyTopic.key).scalar_subquery()
).limit(_TOPICS_PER_WRITE)


@dataclass
class _TopicUse:
    """One person's use of one topic."""

    name: str
    has_feed: bool = False
    languages: dict[int, str | None] = field(default_factory=dict)  # by article id


class Interests(NamedTuple):
    topics: dict[str, _TopicUse]  # by key, the most used first
    languages: list[str]
    publishers: list[str]


def recompute_interests(hub: Hub, seconds: float = math.inf) -> None:
    """Recompute all dirty people, and then all dirty sites and topics."""

    def recompute_batch(session: Session) -> None:
        if not (recompute_people(session) or recompute_sites(session)):
            _recompute_topics(session, next_batch(session, _DIRTY_TOPICS, _PEOPLE_PER_WRITE), hub.now())

    drain(hub, any_dirty_interests, recompute_batch, seconds)


def summarise_interests(feed_topics: dict[int, str], shares: Sequence[Any]) -> Interests:
    """A person's interests, from their feeds' topics (by feed id) and rows of `_RECENT_SHARES`."""
    uses = {topic_key(name): _TopicUse(name, has_feed=True) for name in feed_topics.values()}
    for article_id, feed_id, topics, _, language in shares:
        if not topics and feed_id not in feed_topics:
            continue
        for name in topics_of_share(feed_topics.get(feed_id), topics):
            key = topic_key(name)
            if key not in uses:
                uses[key] = _TopicUse(name)
            uses[key].languages[article_id] = language
    keys = sorted(uses, key=lambda key: (not uses[key].has_feed, -len(uses[key].languages), key))
    articles = {share.article_id: share for share in shares}.values()
    publishers = Counter(share.publisher for share in articles).most_common(_PUBLISHERS_SHOWN)
    return Interests(
        {key: uses[key] for key in keys[:TOPICS_PER_PERSON]},
        _main_languages(share.language for share in articles),
        [name for name, _ in publishers],
    )


def recompute_people(session: Session) -> bool:
    """Recompute one batch of dirty people. Returns False if there were none."""
    connection = session.connection()
    waiting = connection.scalars(select(DirtyPerson.person_id).limit(_INTERESTS_PER_WRITE)).all()
    if not waiting:
        return False
    people, feeds = _load_people(session, waiting)
    hidden, done, read = load_hidden(session).topics, [], 0
    person_topics, language_rows, sites, changes = [], [], [], []
    for id in waiting:
        if read >= SHARES_PER_WRITE:
            break
        done.append(id)
        if not (person := people.get(id)):
            continue
        shares = connection.execute(_RECENT_SHARES, {"person": id}).all()
        read += len(shares) + len(feeds[id])
        found = summarise_interests({feed.id: feed.topic for feed in feeds[id] if feed.topic}, shares)
        sites += site_rows(id, shares)
        for key, use in found.topics.items():
            languages = " ".join(_main_languages(use.languages.values()))
            person_topics.append((key, id, person.domain, use.name, len(use.languages), languages))
        order = {"server_id": person.server_id, "active_at": person.active_at, "sort_name": person.sort_name}
        language_rows += [{"language": code, "person_id": id, **order} for code in found.languages]
        names = [use.name for key, use in found.topics.items() if key not in hidden]
        shown = {"topics": names[:_TOPICS_SHOWN], "publishers": found.publishers}
        shown_feeds = [feed for feed in feeds[id] if not feed.hidden]
        terms = person_terms(person.name, person, shown_feeds, names)
        if (shown, terms) != (person.interests, person.terms):
            changes.append({"person": id, "interests": shown, "terms": terms})
    _replace_topics(session, done, person_topics)
    replace_sites(session, done, sites)
    connection.execute(delete(PersonLanguage).where(among(PersonLanguage.person_id, done)))
    if language_rows:
        connection.execute(insert(PersonLanguage), language_rows)
    if changes:
        connection.execute(update(Person).where(Person.id == bindparam("person")), changes)
    connection.execute(delete(DirtyPerson).where(among(DirtyPerson.person_id, done)))
    return True


def agreed_name(uses: Sequence[Any], current: str | None) -> str:
    """The spelling that most domains use. A tie keeps the current name, so one server cannot change it."""
    uses = sorted(uses, key=lambda use: use.person_id)
    # Vote on the letters first and the case second, or spellings that differ in case would split the vote.
    for spelling in (str.lower, str):
        voters = defaultdict(set)
        for use in uses:
            voters[spelling(use.name)].add(use.domain)
        votes = {name: (len(domains), name == spelling(current or "")) for name, domains in voters.items()}
        winner = max(votes, key=votes.__getitem__)
        uses = [use for use in uses if spelling(use.name) == winner]
    return winner


def _load_people(session: Session, ids: Sequence[int]) -> tuple[dict[int, Any], dict[int, list[Any]]]:
    """The visible people among `ids`, and their feeds, both by person id."""
    connection = session.connection()
    profiles = (
        select(Person.id, Person.handle, Person.display_name, Person.bio, Person.sort_name, Person.active_at)
        .add_columns(Person.interests, Person.terms, Person.server_id, Server.name, Server.domain)
        .join(Server)
        .where(among(Person.id, ids), is_visible(Person))
    )
    people, feeds = {row.id: row for row in connection.execute(profiles)}, defaultdict(list)
    feed_columns = select(
        SharedFeed.id, SharedFeed.person_id, SharedFeed.title, SharedFeed.topic, SharedFeed.hidden
    )
    for feed in connection.execute(
        feed_columns.where(among(SharedFeed.person_id, people)).order_by(SharedFeed.position)
    ):
        feeds[feed.person_id].append(feed)
    return people, feeds


def _replace_topics(session: Session, person_ids: list[int], rows: list[tuple[Any, ...]]) -> None:
    """Replace these people's `PersonTopic` rows, and mark dirty the topics whose rows differ."""
    connection = session.connection()
    of_people = among(PersonTopic.person_id, person_ids)
    stored = connection.execute(
        select(*(getattr(PersonTopic, name) for name in _PERSON_TOPIC_COLUMNS)).where(of_people)
    )
    if differing := set(map(tuple, stored)).symmetric_difference(rows):
        connection.execute(delete(PersonTopic).where(of_people))
        if rows:
            connection.execute(
                insert(PersonTopic), [dict(zip(_PERSON_TOPIC_COLUMNS, row, strict=True)) for row in rows]
            )
        mark_topics_dirty(session, {row[0] for row in differing})


def _main_languages(of_articles: Iterable[str | None]) -> list[str]:
    counts = Counter(filter(None, of_articles))
    enough = min(counts.total() * _LANGUAGE_FRACTION, _LANGUAGE_ARTICLES)
    return sorted(code for code, count in counts.items() if count >= enough)


def _recompute_topics(session: Session, keys: list[str], now: datetime) -> None:
    connection, uses = session.connection(), defaultdict(list)
    shown = set(keys) - load_hidden(session).topics
    for use in connection.execute(select(PersonTopic.__table__).where(among(PersonTopic.topic, shown))):
        uses[use.topic].append(use)
    in_batch = among(Topic.key, keys)
    columns = select(*(getattr(Topic, name) for name in _TOPIC_COLUMNS), Topic.updated_at)
    stored = {(row.key, row.language): row for row in connection.execute(columns.where(in_batch))}
    rows = {}
    for key, everyone in uses.items():
        name = agreed_name(everyone, stored[key, ""].name if (key, "") in stored else None)
        for language, people in _by_language(everyone).items():
            domains, old = {use.domain for use in people}, stored.get((key, language))
            ids = [use.person_id for use in interleave(people, lambda use: use.domain, 1)[:PEOPLE_LISTED]]
            row = key, language, name, len(people), len(domains), fingerprint(domains), ids
            updated_at = now
            if old is not None:
                updated_at = old.updated_at if old[:-1] == row else later_than(old.updated_at, now)
            rows[key, language] = dict(zip(_TOPIC_COLUMNS, row, strict=True), updated_at=updated_at)
    connection.execute(delete(Topic).where(in_batch))
    if rows:
        connection.execute(insert(Topic), list(rows.values()))
    connection.execute(delete(DirtyTopic).where(among(DirtyTopic.key, keys)))
    if not session.scalar(select(exists(select(DirtyTopic.key)))):
        languages = connection.scalars(select(Topic.language).distinct()).all()
        top_topics = {code: _top_topics(session, code) for code in languages}
        shapes = {
            code: [
                topic_shape(row.name, row.people_count) for row in rows if row.people_count >= FEWEST_PEOPLE
            ]
            for code, rows in top_topics.items()
        }
        store_lists(session, TOPICS, shapes, now)
        store_lists(session, FEATURED, {code: _featured(rows) for code, rows in top_topics.items()}, now)
    if stored.keys() - rows.keys():  # a topic has gone; other changes can wait for the last batch
        mark_changed(session)


def _by_language(uses: list[Any]) -> dict[str, list[Any]]:
    """Group a topic's people by language ("" for all), with the most articles first."""
    people = defaultdict(list)
    for use in sorted(uses, key=lambda use: (-use.article_count, use.person_id)):
        for language in ("", *use.languages.split()):
            people[language].append(use)
    return people


def _top_topics(session: Session, language: str) -> list[Any]:
    """The topics shared on the most domains. Ties are interleaved by domain set, ten topics at a time.

    If there are few, as on a small hub, those that only one person uses make up the number.
    """
    topics = (
        select(Topic.key, Topic.name, Topic.people_count, Topic.domain_count, Topic.sharing_domains)
        .where(Topic.language == language)
        .order_by(Topic.domain_count.desc(), Topic.people_count.desc(), Topic.key)
    )
    rows = diverse_top_rows(session, 2 * TOPICS_LISTED, topics.where(Topic.people_count >= FEWEST_PEOPLE))
    room = _FEW_TOPICS - len(rows)
    single = diverse_top_rows(session, room, topics.where(Topic.people_count < FEWEST_PEOPLE))
    placed = zip(round_numbers(rows, lambda row: row.sharing_domains), rows, strict=True)
    in_order = sorted(placed, key=lambda pair: (-pair[1].domain_count, pair[0]))
    return [row for _, row in in_order[:TOPICS_LISTED]] + interleave(
        single, lambda row: row.sharing_domains, 1
    )[:room]


def _featured(top_topics: list[Any]) -> list[tuple[str, bool]]:
    """The topic names that pages show, each with whether it may lead the list.

    A single domain gets at most ten topics of its own, unless no other domain has any.
    """
    is_alone = len({row.sharing_domains for row in top_topics}) == 1
    any_wide = any(row.domain_count > 1 for row in top_topics)
    return [
        (row.name, row.domain_count > 1 or not any_wide)
        for row, round_number in zip(
            top_topics, round_numbers(top_topics, lambda row: row.sharing_domains), strict=True
        )
        if row.domain_count > 1 or is_alone or not round_number
    ]
