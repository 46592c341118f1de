"""Keeping accounts' subscriptions in sync with the directory as people and their feeds come and go."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, delete, exists, func, insert, select, update
from sqlalchemy.orm import Session

from app.db.sql import among, in_json_list
from app.directory.visibility import is_visible
from app.models.directory import Person, Server, SharedFeed
from app.models.state import hub_state
from app.models.timeline import MAX_SUBSCRIPTIONS, PersonFollow, Subscription, update_newest
from app.protocol.documents import MAX_FEEDS

_ADDED_PER_WRITE = 10_000
_FEEDS = SharedFeed.__table__.join(Person, Person.id == SharedFeed.person_id).join(
    Server, Server.id == Person.server_id
)


def sync_server(session: Session, name: str, only: str | None = None) -> None:
    """Sync the subscriptions to a server, or to `only` one handle, after people or their feeds change."""
    subscriptions, follows = Subscription.server == name, PersonFollow.server == name
    if only:
        subscriptions, follows = (
            subscriptions & (Subscription.handle == only),
            follows & (PersonFollow.handle == only),
        )
    if session.scalar(select(exists().where(subscriptions))):
        _link_to_feeds(session, subscriptions)
        add_missing_subscriptions(session, follows)


def sync_accounts(session: Session, user_ids: Collection[int]) -> int:
    """Sync these accounts' subscriptions after any were added, removed or changed. Returns how many it added.

    A person stays followed only while the account subscribes to at least one of their feeds.
    """
    session.flush()
    of_accounts = among(PersonFollow.user_id, user_ids)
    _link_to_feeds(session, among(Subscription.user_id, user_ids))
    added = add_missing_subscriptions(session, of_accounts)
    session.connection().execute(
        delete(PersonFollow).where(of_accounts, ~exists().where(PersonFollow.has_subscription()))
    )
    return added


def missing_subscriptions(follows: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """Select the subscriptions that these person follows lack, for accounts that are under their limit."""
    followers = Subscription.user_id.in_(select(PersonFollow.user_id).where(follows).correlate(None))
    full = select(Subscription.user_id).where(followers).group_by(Subscription.user_id)
    return (
        select(PersonFollow.user_id, PersonFollow.server, PersonFollow.handle, SharedFeed.basename)
        .add_columns(SharedFeed.id.label("shared_feed_id"), SharedFeed.xml_url.label("url"))
        .add_columns(PersonFollow.folder, PersonFollow.muted, PersonFollow.created_at)
        .add_columns(PersonFollow.backlog_through)
        .select_from(_FEEDS)
        .join(PersonFollow, and_(PersonFollow.server == Server.name, PersonFollow.handle == Person.handle))
        .where(follows, is_visible(Person), ~in_json_list(SharedFeed.basename, PersonFollow.excluded))
        .where(~exists().where(Subscription.user_id == PersonFollow.user_id, Subscription.names_feed()))
        .where(PersonFollow.user_id.not_in(full.having(func.count() >= MAX_SUBSCRIPTIONS)))
    )


def add_missing_subscriptions(session: Session, follows: ColumnElement[bool]) -> int:
    """Subscribe followers to a person's new feeds, within the hub's and each account's limits.

    Returns how many were added. A job adds the rest once they fit.
    """
    connection, state = session.connection(), hub_state(session)
    room = min(_ADDED_PER_WRITE, _ADDED_PER_WRITE if state.spare_follows is None else state.spare_follows)
    wanted = connection.execute(missing_subscriptions(follows).order_by(SharedFeed.id).limit(room)).all()
    if not wanted:
        return 0
    of_accounts = among(Subscription.user_id, {row.user_id for row in wanted})
    counts = select(Subscription.user_id, func.count()).where(of_accounts).group_by(Subscription.user_id)
    used, rows = Counter(dict(connection.execute(counts).all())), []
    for row in wanted:
        if used[row.user_id] < MAX_SUBSCRIPTIONS:
            used[row.user_id] += 1
            rows.append(row._asdict())
    connection.execute(insert(Subscription), rows)
    update_newest(session, among(Subscription.shared_feed_id, {row.shared_feed_id for row in wanted}))
    if state.spare_follows is not None:
        state.spare_follows -= len(rows)
    _prune_dead_subscriptions(
        session, and_(of_accounts, among(Subscription.server, {row.server for row in wanted}))
    )
    return len(rows)


def _link_to_feeds(session: Session, condition: ColumnElement[bool]) -> None:
    """Point each matching subscription at the visible shared feed that it names, or at none."""
    feed = (
        select(SharedFeed.id)
        .select_from(_FEEDS)
        .where(Subscription.names_feed(), is_visible(Person))
        .scalar_subquery()
    )
    outdated = update(Subscription).where(condition, Subscription.shared_feed_id.is_distinct_from(feed))
    changes = outdated.values(shared_feed_id=feed, newest_at=None, newest_id=None)
    session.connection().execute(changes)
    update_newest(session, and_(condition, Subscription.newest_id.is_(None)))


def _prune_dead_subscriptions(session: Session, condition: ColumnElement[bool]) -> None:
    """Delete the oldest subscriptions to vanished feeds, beyond `MAX_FEEDS` per followed person.

    Otherwise someone who keeps renaming their feeds could fill their followers' lists.
    """
    rank = func.row_number().over(
        partition_by=(Subscription.user_id, Subscription.server, Subscription.handle),
        order_by=(Subscription.shared_feed_id.is_(None), Subscription.id.desc()),
    )
    followed = exists().where(PersonFollow.has_subscription())
    ranked = select(Subscription.id, rank.label("rank")).where(condition, followed).subquery()
    surplus = Subscription.id.in_(select(ranked.c.id).where(ranked.c.rank > MAX_FEEDS))
    session.connection().execute(delete(Subscription).where(surplus, Subscription.shared_feed_id.is_(None)))
