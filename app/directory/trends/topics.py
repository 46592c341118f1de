"""Keeping each topic's row equal to the sum of its people, and listing the widest topics."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import delete, exists, func, insert, select
from sqlalchemy.orm import Session

from app.directory.listings import later_than
from app.directory.shapes import topic_shape
from app.directory.stored_lists import FEATURED, TOPICS, store_lists
from app.directory.trends.interests import settle_people
from app.directory.trends.score import FEWEST_PEOPLE, fingerprint, in_rounds, rounds
from app.directory.trends.settling import drain, next_batch
from app.directory.trends.unflooded import without_floods
from app.directory.unsettled import any_unsettled_interests
from app.directory.visibility import load_hidden
from app.hub import Hub
from app.models.in_list import among
from app.models.interests import PersonTopic, Topic, UnsettledTopic
from app.models.state import mark_changed

TOPICS_LISTED, PEOPLE_LISTED = 200, 100
_TOPICS_PER_WRITE, _PEOPLE_PER_WRITE = 1000, 20_000
_COLUMNS = ("key", "language", "name", "people_count", "domain_count", "sharing_domains", "people")
_WAITING = select(
    UnsettledTopic.key, select(func.count()).where(PersonTopic.topic == UnsettledTopic.key).scalar_subquery()
).limit(_TOPICS_PER_WRITE)


def settle_interests(hub: Hub) -> None:
    """People, and then their topics."""

    def settle_some(session: Session) -> None:
        if not settle_people(session):
            _settle(session, next_batch(session, _WAITING, _PEOPLE_PER_WRITE), hub.now())

    drain(hub, any_unsettled_interests, settle_some)


def agreed_name(uses: Sequence[Any], present: str | None) -> str:
    """The spelling that most domains use. A tie leaves the name as it is, so one server cannot change it."""
    uses = sorted(uses, key=lambda use: use.person_id)
    # Letters first and case after, or those who differ only in case would split their vote.
    for spelling in (str.lower, str):
        voters = defaultdict(set)
        for use in uses:
            voters[spelling(use.name)].add(use.domain)
        merits = {name: (len(domains), name == spelling(present or "")) for name, domains in voters.items()}
        winner = max(merits, key=merits.__getitem__)
        uses = [use for use in uses if spelling(use.name) == winner]
    return winner


def _settle(session: Session, keys: list[str], now: datetime) -> None:
    connection, uses = session.connection(), defaultdict(list)
    shown = set(keys) - load_hidden(session).topics
    for use in connection.execute(select(PersonTopic.__table__).where(among(PersonTopic.topic, shown))):
        uses[use.topic].append(use)
    these = among(Topic.key, keys)
    columns = select(*(getattr(Topic, name) for name in _COLUMNS), Topic.updated_at)
    stored = {(row.key, row.language): row for row in connection.execute(columns.where(these))}
    rows = {}
    for key, everyone in uses.items():
        name = agreed_name(everyone, stored[key, ""].name if (key, "") in stored else None)
        for language, people in _by_language(everyone).items():
            domains, old = {use.domain for use in people}, stored.get((key, language))
            ids = [use.person_id for use in in_rounds(people, lambda use: use.domain, 1)[:PEOPLE_LISTED]]
            row = key, language, name, len(people), len(domains), fingerprint(domains), ids
            updated_at = now
            if old is not None:
                updated_at = old.updated_at if old[:-1] == row else later_than(old.updated_at, now)
            rows[key, language] = dict(zip(_COLUMNS, row, strict=True), updated_at=updated_at)
    connection.execute(delete(Topic).where(these))
    if rows:
        connection.execute(insert(Topic), list(rows.values()))
    connection.execute(delete(UnsettledTopic).where(among(UnsettledTopic.key, keys)))
    if not session.scalar(select(exists(select(UnsettledTopic.key)))):
        languages = connection.scalars(select(Topic.language).distinct()).all()
        widest = {code: _widest(session, code) for code in languages}
        shapes = {
            code: [topic_shape(row.name, row.people_count) for row in rows] for code, rows in widest.items()
        }
        store_lists(session, TOPICS, shapes, now)
        store_lists(session, FEATURED, {code: _featured(rows) for code, rows in widest.items()}, now)
    if stored.keys() - rows.keys():  # anything else can wait for the last batch
        mark_changed(session)


def _by_language(uses: list[Any]) -> dict[str, list[Any]]:
    """Those with the most articles first."""
    people = defaultdict(list)
    for use in sorted(uses, key=lambda use: (-use.article_count, use.person_id)):
        for language in ("", *use.languages.split()):
            people[language].append(use)
    return people


def _widest(session: Session, language: str) -> list[Any]:
    """By domains. Among equals, the same domains take turns with others, ten topics at a time."""
    topics = (
        select(Topic.key, Topic.name, Topic.people_count, Topic.domain_count, Topic.sharing_domains)
        .where(Topic.language == language, Topic.people_count >= FEWEST_PEOPLE)
        .order_by(Topic.domain_count.desc(), Topic.people_count.desc(), Topic.key)
    )
    rows = without_floods(session, topics, 2 * TOPICS_LISTED)
    placed = zip(rounds(rows, lambda row: row.sharing_domains), rows, strict=True)
    in_order = sorted(placed, key=lambda pair: (-pair[1].domain_count, pair[0]))
    return [row for _, row in in_order[:TOPICS_LISTED]]


def _featured(widest: list[Any]) -> list[tuple[str, bool]]:
    """The names that pages show, and whether each may lead. One domain alone gets ten, unless it is alone."""
    is_alone = len({row.sharing_domains for row in widest}) == 1
    any_wide = any(row.domain_count > 1 for row in widest)
    return [
        (row.name, row.domain_count > 1 or not any_wide)
        for row, later in zip(widest, rounds(widest, lambda row: row.sharing_domains), strict=True)
        if row.domain_count > 1 or is_alone or not later
    ]
