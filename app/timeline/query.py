"""Timeline filters, and the SQL that selects a timeline's rows from shares and web feeds' items.

A subscription has two "marks": the last id when it was followed, and the last id seen. A row past both is
new.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    BindParameter,
    ColumnElement,
    Exists,
    Select,
    Text,
    and_,
    bindparam,
    case,
    cast,
    desc,
    exists,
    false,
    func,
    literal_column,
    null,
    or_,
    select,
    true,
    type_coerce,
    union_all,
)
from sqlalchemy.orm import Session

from app.db.base import EPOCH, MILLISECOND
from app.db.sql import among_parameter, fetch_rows, in_json_list, looked_up_by
from app.directory.search_terms import query_terms
from app.feeds.errors import ErrorCode, FeedError
from app.models.directory import Article, ArticleTerms, Share
from app.models.feeds import NO_VARIANT, WebItem
from app.models.timeline import LatestIds, Subscription, latest_ids
from app.timeline.folders import stored_folders

_Statement = Select[*tuple[Any, ...]]
_INFINITY = 2**62  # greater than any time or id


class RowKind(IntEnum):
    """The table that a row is in. Cursors hold these numbers."""

    SHARE = 0
    ITEM = 1


def parse_latest(text: str) -> LatestIds:
    if not re.fullmatch(r"[0-9]{1,18}(?:\.[0-9]{1,18}){2}", text):
        raise FeedError(ErrorCode.BAD_REQUEST, 'That is not an earlier answer\'s "latest". Pass it as it is.')
    return LatestIds(*map(int, text.split(".")))


@dataclass(frozen=True)
class TimelineFilter:
    """What a timeline shows.

    To add a filter, give it a field here, a value in `parameters` and a condition in `_Rows`.
    """

    feed: int | None = None  # a subscription's public id
    folder: Sequence[str] = ()  # includes subfolders
    only_new: bool = False
    since: LatestIds | None = None
    query: str = ""  # each word must be a prefix of a word on the card
    with_muted: bool = False  # implied by a feed, a folder or a query

    def parameters(self, session: Session, user_id: int) -> dict[str, Any]:
        """The bind parameters of the active filters."""
        values: dict[str, Any] = {}
        if self.feed is not None:
            values["feed"] = self.feed
        if path := list(self.folder):
            stored = stored_folders(session, user_id).items()
            values["folders"] = [text for text, folder in stored if folder[: len(path)] == path]
        if self.query:
            terms = [[f"% {each}%" for each in term] for term in query_terms(self.query)]
            for number, patterns in enumerate(terms or [[""]]):  # "" matches nothing
                values |= {f"term_{number}": patterns[0], f"other_term_{number}": patterns[-1]}
        if not (values or self.with_muted):
            values["unmuted"] = True
        if self.only_new:
            values["only_new"] = True
        if self.since:
            values |= _prefixed("since", self.since)
        return values


class Position(NamedTuple):
    """A row's sort key in a timeline. It is unique, so it serves as a cursor."""

    at: int  # Unix milliseconds
    kind: int
    id: int


TOP = Position(_INFINITY, 0, 0)


class Copy(NamedTuple):
    """One copy of a story: a share or item in one of the account's feeds, without its card.

    Copies sort by position.
    """

    at: int
    kind: int
    id: int
    subscription_id: int
    key: str  # its articleKey, if it has one
    variant: str
    shares_url: str | None
    is_past_marks: bool
    is_caught_up: bool
    matches: bool  # passes the filter
    was_returned: bool  # by the response that `since` came from

    @property
    def identity(self) -> str:
        """The story's id. Copies with the same identity make one card."""
        return f"{self.key}:{self.variant}"


class TimelineQuery:
    """One account's feeds under one filter, as they stood at `latest`."""

    def __init__(
        self,
        session: Session,
        user_id: int,
        filter: TimelineFilter,
        now: datetime,
        latest: LatestIds | None = None,
    ) -> None:
        self.session, self.user_id, self.filter, self.now = session, user_id, filter, now
        self.latest = latest or latest_ids(session, user_id)
        values = filter.parameters(session, user_id)
        self._filters = frozenset(values)
        self._values = values | _prefixed("latest", self.latest)
        self._values |= {"user": user_id, "now": (now - EPOCH) // MILLISECOND}

    def newest(self, before: Position, count: int) -> dict[Position, str | None]:
        """The next `count` matching rows and their keys. An exact duplicate of an earlier row has None."""
        # Among rows with the same time, shares come after items.
        share, item = (before.id, 0) if before.kind == RowKind.SHARE else (_INFINITY, before.id)
        values = {"before_at": before.at, "before_share": share, "before_item": item, "count": count}
        # If `count` feeds have a newer row than some time, nothing older need be read.
        [(oldest,)] = self._run(_nth_newest_feed, **values) or [(-_INFINITY,)]
        rows = self._run(_newest, **values, oldest=oldest)
        if len(rows) < count and oldest > -_INFINITY:  # some of those rows do not match, or have gone
            rows = self._run(_newest, **values, oldest=-_INFINITY)
        return {Position(at, kind, id): key for at, kind, id, key in sorted(rows, reverse=True)}

    def newest_copies(self, count: int) -> list[Copy]:
        return list(map(Copy._make, self._run(_newest_copies, count=count)))

    def copies(self, keys: Collection[str]) -> list[Copy]:
        """Every row with one of these keys, whether or not it matches."""
        return list(map(Copy._make, self._run(_copies, keys=list(keys))))

    def caught_up_copies(self, keys: Collection[str]) -> list[Copy]:
        return list(map(Copy._make, self._run(_caught_up_copies, keys=list(keys))))

    def before_last_arrivals(self, count: int) -> LatestIds:
        """The `since` value that selects the last `count` shares to arrive, and as many items."""
        [(share, item)] = self._run(_nth_last_arrivals, count=count)
        return LatestIds(share or 0, item or 0, self.latest.subscription)

    def subscription_ids(self, kind: RowKind) -> list[int]:
        rows = _Rows(kind, self._filters)
        ids = select(rows.subscription.c.id).where(rows.is_own, rows.is_selected, rows.feed_id.is_not(None))
        return list(self.session.connection().scalars(ids, self._values))

    def _run(self, statement_for: Callable[[frozenset[str]], _Statement], **values: Any) -> Sequence[Any]:
        return fetch_rows(self.session.connection(), statement_for(self._filters), self._values | values)


class _Rows:
    """Fresh aliases of one kind's table and of `subscriptions`, and the conditions on them."""

    def __init__(self, kind: RowKind, filters: frozenset[str], by_feed: bool = False) -> None:
        """`by_feed` says that the join starts from the subscriptions, and not from the rows."""
        self._by_feed = by_feed
        self.kind, self._filters, self._name = kind, filters, kind.name.lower()
        self.subscription = subscription = Subscription.__table__.alias()
        self.table = table = (Share if kind == RowKind.SHARE else WebItem).__table__.alias()
        self.at = type_coerce(table.c.shared_at if kind == RowKind.SHARE else table.c.sort_at, BigInteger)
        self.id, self.newest_at = _unindexed(table.c.id), type_coerce(subscription.c.newest_at, BigInteger)
        self.position = self.at.label("at"), _constant(kind).label("kind"), table.c.id.label("id")
        self.key: ColumnElement[str]
        self.variant: ColumnElement[str]
        if kind == RowKind.SHARE:
            self.feed_id, self.page = subscription.c.shared_feed_id, table.c.article_id
            self.key, self.terms = (
                _of_article(Article.key, self.page),
                _of_article(ArticleTerms.terms, self.page),
            )
            self.variant, self.text = func.coalesce(table.c.variant, NO_VARIANT), table.c.title
            self.shares_url: ColumnElement[Any] = null()
        else:
            self.feed_id, self.page = subscription.c.feed_id, table.c.story
            self.key, self.terms = table.c.story, table.c.terms
            self.variant, self.text, self.shares_url = table.c.variant, table.c.terms, table.c.shares_url

    @property
    def is_own(self) -> ColumnElement[bool]:
        """The subscription is the account's, and its feed's rows are in this table."""
        columns = self.subscription.c
        return and_(
            columns.user_id == _int_param("user"),
            columns.basename.is_(None) if self.kind == RowKind.ITEM else true(),
            self._was_subscribed("latest"),
        )

    @property
    def is_visible(self) -> ColumnElement[bool]:
        """The row is in the subscription's feed, and the account may see it."""
        row = self.table.c
        conditions = [
            looked_up_by(row.feed_id, self.feed_id)
            if self._by_feed
            else _unindexed(row.feed_id) == self.feed_id,
            self.id <= _int_param(f"latest_{self._name}"),
        ]
        if self.kind == RowKind.ITEM:
            conditions += [
                or_(row.expires_at.is_(None), row.expires_at > _int_param("now")),
                or_(row.history.is_(None), in_json_list(row.history, self.subscription.c.histories)),
            ]
        return and_(*conditions)

    @property
    def is_selected(self) -> ColumnElement[bool]:
        """The filters on subscriptions."""
        columns, conditions = self.subscription.c, list[ColumnElement[bool]]()
        if "feed" in self._filters:
            conditions.append(func.coalesce(columns.legacy_id, columns.id) == _int_param("feed"))
        if "folders" in self._filters:
            conditions.append(among_parameter(cast(columns.folder, Text), "folders"))
        if "unmuted" in self._filters:
            conditions.append(~columns.muted)
        return and_(true(), *conditions)

    @property
    def matches(self) -> ColumnElement[bool]:
        """The filters on rows."""
        terms = sorted(name for name in self._filters if name.startswith("term_"))
        conditions = [
            or_(*((" " + self.terms).like(bindparam(each, type_=Text)) for each in (name, f"other_{name}")))
            for name in terms
        ]
        return and_(true(), *conditions, *(self.id > bound for bound in self.lower_bounds))

    @property
    def may_match(self) -> ColumnElement[bool]:
        """The subscription is selected, and its feed has a row recent enough for the filters."""
        return and_(self.is_selected, *(self.subscription.c.newest_id > bound for bound in self.lower_bounds))

    @property
    def lower_bounds(self) -> list[ColumnElement[int]]:
        """The ids that a matching row must exceed."""
        lower_bounds = list(self.marks) if "only_new" in self._filters else []
        return (
            [*lower_bounds, _int_param(f"since_{self._name}")]
            if "since_item" in self._filters
            else lower_bounds
        )

    @property
    def marks(self) -> tuple[ColumnElement[int], ...]:
        return self.subscription.c.backlog_through, self.subscription.c.seen_through

    @property
    def is_past_marks(self) -> ColumnElement[bool]:
        return and_(*(self.id > mark for mark in self.marks))

    @property
    def is_caught_up(self) -> ColumnElement[bool]:
        return self.id <= self.subscription.c.seen_through

    @property
    def has_key(self) -> ColumnElement[bool]:
        if self.kind == RowKind.ITEM:
            return among_parameter(self.page, "keys")
        return self.page.in_(select(Article.id).where(among_parameter(Article.key, "keys")))

    @property
    def was_returned(self) -> ColumnElement[bool]:
        if "since_item" not in self._filters:
            return false()
        had_arrived = self.id <= _int_param(f"since_{self._name}")
        return and_(self.is_selected, self._was_subscribed("since"), had_arrived)

    def newest_ids(self) -> Select[int]:
        ids = select(self.table.c.id).where(self.is_own, self.may_match, self.is_visible, self.matches)
        return ids.order_by(self.at.desc(), self.table.c.id.desc()).limit(_int_param("count"))

    def copies(self) -> _Statement:
        """The account's rows, with the columns of `Copy`."""
        return select(
            *self.position,
            *(self.subscription.c.id.label("subscription_id"), self.key, self.variant, self.shares_url),
            *(self.is_past_marks, self.is_caught_up, and_(self.is_selected, self.matches), self.was_returned),
        ).where(self.is_own, self.is_visible)

    def has_earlier_duplicate_of(self, row: "_Rows") -> Exists:
        """An EXISTS, which stops at the first match: a popular article may have thousands of copies."""
        is_same = and_(self.variant == row.variant, self.text == row.text, self.shares_url.is_(None))
        # A single term, so that other accounts' copies are skipped in the index and never read.
        is_wanted = case((and_(self.is_own, self.is_selected), and_(is_same, self.matches)), else_=false())
        found = exists().where(self.page == row.page, self.at < row.at, self.is_own, self.is_visible)
        return found.where(is_wanted).correlate_except(self.table, self.subscription)

    def _was_subscribed(self, moment: str) -> ColumnElement[bool]:
        columns = self.subscription.c  # one with a legacy id is older than its row
        return or_(columns.id <= _int_param(f"{moment}_subscription"), columns.legacy_id.is_not(None))


# Statements are cached per combination of filters, since building one costs more than running it.


@cache
def _nth_newest_feed(filters: frozenset[str]) -> _Statement:
    parts = []
    for kind in RowKind:
        feeds = _Rows(kind, filters)
        times = select(feeds.newest_at.label("at")).where(feeds.newest_at < _int_param("before_at"))
        parts.append(times.where(feeds.is_own, _unindexed(feeds.feed_id).is_not(None), feeds.may_match))
    return _union(parts).order_by(desc("at")).offset(_int_param("count")).limit(1)


@cache
def _newest(filters: frozenset[str]) -> _Statement:
    """Each table is limited first, so that only one page of rows is checked for duplicates."""
    parts, before, oldest = [], _int_param("before_at"), _int_param("oldest")
    for kind in RowKind:
        top, row, earlier = _Rows(kind, filters, by_feed=True), _Rows(kind, filters), _Rows(kind, filters)
        ids = top.newest_ids().where(
            *(top.newest_at >= oldest, top.at >= oldest, top.at <= before),
            or_(top.at < before, top.id < _int_param(f"before_{kind.name.lower()}")),
        )
        key = case((~earlier.has_earlier_duplicate_of(row), row.key))
        parts.append(select(*row.position, key).where(row.table.c.id.in_(ids)))
    return _newest_of(parts)


@cache
def _newest_copies(filters: frozenset[str]) -> _Statement:
    parts = []
    for kind in RowKind:
        rows, ids = _Rows(kind, filters), _Rows(kind, filters, by_feed=True).newest_ids()
        parts.append(rows.copies().where(rows.table.c.id.in_(ids)))
    return _newest_of(parts)


@cache
def _nth_last_arrivals(filters: frozenset[str]) -> _Statement:
    parts = []
    for kind in RowKind:
        rows, feeds = _Rows(kind, filters, by_feed=True), _Rows(kind, filters)
        columns = feeds.subscription.c
        last_updated = select(columns.id).where(
            feeds.is_own, feeds.is_selected, feeds.feed_id.is_not(None), columns.newest_id > 0
        )
        last_updated = last_updated.order_by(columns.newest_id.desc()).limit(_int_param("count") + 1)
        ids = select(rows.id).where(rows.subscription.c.id.in_(last_updated), rows.is_visible)
        parts.append(ids.order_by(rows.id.desc()).offset(_int_param("count")).limit(1).scalar_subquery())
    return select(*parts)


@cache
def _copies(filters: frozenset[str]) -> _Statement:
    parts = []
    for kind in RowKind:
        rows = _Rows(kind, filters)
        found = rows.copies().where(rows.has_key)
        if "only_new" in filters:  # what a feed held when it was followed is neither new nor seen
            found = found.where(or_(rows.is_past_marks, rows.is_caught_up))
        parts.append(found)
    return _union(parts)


@cache
def _caught_up_copies(filters: frozenset[str]) -> _Statement:
    both = (_Rows(kind, filters) for kind in RowKind)
    return _union([rows.copies().where(rows.has_key, rows.is_caught_up) for rows in both])


def _newest_of(parts: Sequence[_Statement]) -> _Statement:
    """The newest `count` rows of the union. Each part's columns must begin with the row's position."""
    both = _union(parts)
    return both.order_by(*(column.desc() for column in both.selected_columns[:3])).limit(_int_param("count"))


def _union(parts: Sequence[_Statement]) -> _Statement:
    return select(union_all(*parts).subquery())


def _of_article(column: Any, article_id: Any) -> ColumnElement[str]:
    model = column.class_
    return select(column).where(model.id == article_id).correlate_except(model).scalar_subquery()


def _prefixed(prefix: str, ids: LatestIds) -> dict[str, int]:
    return {f"{prefix}_{name}": id for name, id in ids._asdict().items()}


def _int_param(name: str) -> BindParameter[int]:
    return bindparam(name, type_=BigInteger)


def _constant(number: int) -> ColumnElement[int]:
    return literal_column(f"{number:d}", BigInteger)


def _unindexed(column: ColumnElement[int]) -> ColumnElement[int]:
    """The same value, but the planner will not choose an index for it."""
    return column + _constant(0)
