"""Summing up what each person shares: their topics, languages and publishers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from app.directory.terms import person_terms
from app.directory.topics import topic_key, topics_of_share
from app.directory.unsettled import SHARES_PER_WRITE, unsettle_topics
from app.directory.visibility import is_visible, load_hidden
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.models.in_list import among
from app.models.interests import PersonLanguage, PersonTopic, UnsettledPerson

SHARES_READ, TOPICS_PER_PERSON = 2000, 200
_PEOPLE_PER_WRITE = 200
_TOPICS_SHOWN, _PUBLISHERS_SHOWN = 8, 5
# Someone shares in a language if this part of their articles are in it, or this many.
_LANGUAGE_PART, _LANGUAGE_ARTICLES = 0.1, 20

_SHARES = (
    select(Share.article_id, Share.feed_id, Share.topics, Article.publisher, Article.language)
    .join(Article)
    .where(Share.person_id == bindparam("person"), is_visible(Article))
    .order_by(Share.shared_at.desc())
    .limit(SHARES_READ)
)
_PERSON_TOPIC = ("topic", "person_id", "domain", "name", "article_count", "languages")


@dataclass
class _Use:
    """One person's use of one topic."""

    name: str
    has_feed: bool = False
    languages: dict[int, str | None] = field(default_factory=dict)  # by article id


class Interests(NamedTuple):
    topics: dict[str, _Use]  # by key, the most used first
    languages: list[str]
    publishers: list[str]


def sum_up(feed_topics: dict[int, str], shares: Sequence[Any]) -> Interests:
    """From the topics of a person's feeds, by feed id, and rows of their shares."""
    uses = {topic_key(name): _Use(name, has_feed=True) for name in feed_topics.values()}
    for article_id, feed_id, topics, _, language in shares:
        if not topics and feed_id not in feed_topics:
            continue
        for name in topics_of_share(feed_topics.get(feed_id), topics):
            key = topic_key(name)
            if key not in uses:
                uses[key] = _Use(name)
            uses[key].languages[article_id] = language
    keys = sorted(uses, key=lambda key: (not uses[key].has_feed, -len(uses[key].languages), key))
    articles = {share.article_id: share for share in shares}.values()
    publishers = Counter(share.publisher for share in articles).most_common(_PUBLISHERS_SHOWN)
    return Interests(
        {key: uses[key] for key in keys[:TOPICS_PER_PERSON]},
        _main_languages(share.language for share in articles),
        [name for name, _ in publishers],
    )


def settle_people(session: Session) -> bool:
    """A few of those who are waiting. False if there are none."""
    connection = session.connection()
    waiting = connection.scalars(select(UnsettledPerson.person_id).limit(_PEOPLE_PER_WRITE)).all()
    if not waiting:
        return False
    people, feeds = _load(session, waiting)
    hidden, done, read = load_hidden(session).topics, [], 0
    topic_rows, language_rows, changes = [], [], []
    for id in waiting:
        if read >= SHARES_PER_WRITE:
            break
        done.append(id)
        if not (person := people.get(id)):
            continue
        shares = connection.execute(_SHARES, {"person": id}).all()
        read += len(shares) + len(feeds[id])
        found = sum_up({feed.id: feed.topic for feed in feeds[id] if feed.topic}, shares)
        for key, use in found.topics.items():
            languages = " ".join(_main_languages(use.languages.values()))
            topic_rows.append((key, id, person.domain, use.name, len(use.languages), languages))
        order = {"server_id": person.server_id, "active_at": person.active_at, "sort_name": person.sort_name}
        language_rows += [{"language": code, "person_id": id, **order} for code in found.languages]
        names = [use.name for key, use in found.topics.items() if key not in hidden]
        shown = {"topics": names[:_TOPICS_SHOWN], "publishers": found.publishers}
        titled = [feed for feed in feeds[id] if not feed.hidden]
        terms = person_terms(person.name, person, titled, names)
        if (shown, terms) != (person.interests, person.terms):
            changes.append({"person": id, "interests": shown, "terms": terms})
    _replace_topics(session, done, topic_rows)
    connection.execute(delete(PersonLanguage).where(among(PersonLanguage.person_id, done)))
    if language_rows:
        connection.execute(insert(PersonLanguage), language_rows)
    if changes:
        connection.execute(update(Person).where(Person.id == bindparam("person")), changes)
    connection.execute(delete(UnsettledPerson).where(among(UnsettledPerson.person_id, done)))
    return True


def _load(session: Session, ids: Sequence[int]) -> tuple[dict[int, Any], dict[int, list[Any]]]:
    """Those who are visible, and their feeds."""
    connection = session.connection()
    profiles = (
        select(Person.id, Person.handle, Person.display_name, Person.bio, Person.sort_name, Person.active_at)
        .add_columns(Person.interests, Person.terms, Person.server_id, Server.name, Server.domain)
        .join(Server)
        .where(among(Person.id, ids), is_visible(Person))
    )
    people, feeds = {row.id: row for row in connection.execute(profiles)}, defaultdict(list)
    theirs = select(
        SharedFeed.id, SharedFeed.person_id, SharedFeed.title, SharedFeed.topic, SharedFeed.hidden
    )
    for feed in connection.execute(
        theirs.where(among(SharedFeed.person_id, people)).order_by(SharedFeed.position)
    ):
        feeds[feed.person_id].append(feed)
    return people, feeds


def _replace_topics(session: Session, person_ids: list[int], rows: list[tuple[Any, ...]]) -> None:
    connection = session.connection()
    theirs = among(PersonTopic.person_id, person_ids)
    stored = connection.execute(select(*(getattr(PersonTopic, name) for name in _PERSON_TOPIC)).where(theirs))
    if differing := set(map(tuple, stored)).symmetric_difference(rows):
        connection.execute(delete(PersonTopic).where(theirs))
        if rows:
            connection.execute(
                insert(PersonTopic), [dict(zip(_PERSON_TOPIC, row, strict=True)) for row in rows]
            )
        unsettle_topics(session, {row[0] for row in differing})


def _main_languages(of_articles: Iterable[str | None]) -> list[str]:
    counts = Counter(filter(None, of_articles))
    enough = min(counts.total() * _LANGUAGE_PART, _LANGUAGE_ARTICLES)
    return sorted(code for code, count in counts.items() if count >= enough)
