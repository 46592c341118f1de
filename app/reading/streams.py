"""The two tables that a timeline draws on, shares and web feeds' items, behind the same few queries.

They are SQL text, built once, because a timeline makes half a dozen for every request.
"""

import json
import re
from collections import namedtuple
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import column, text
from sqlalchemy.orm import Session

from app.models.prepared import Prepared

NO_VARIANT = "-"
END = 2**62  # beyond any time or id

_FEW_ARRIVALS = 5000
_UNPACKING = re.compile(r"(NUMBERS|TEXTS|PAIRS)\((:\w+)\)")
_UNPACKED = {
    "sqlite": {
        "NUMBERS": "SELECT value FROM json_each({})",
        "TEXTS": "SELECT value FROM json_each({})",
        "PAIRS": "json_each({})",
    },
    "postgresql": {
        "NUMBERS": "SELECT CAST(json_array_elements_text(CAST({} AS json)) AS BIGINT)",
        "TEXTS": "SELECT json_array_elements_text(CAST({} AS json))",
        "PAIRS": "json_each_text(CAST({} AS json))",
    },
}


class Place(NamedTuple):
    """Where a row stands in a timeline. No two rows share one, so it serves as a cursor."""

    at: datetime
    stream: int
    id: int


class Copy(NamedTuple):
    """A share or an item, without its card. It sorts by its place."""

    at: int  # Unix milliseconds
    stream: int
    id: int
    feed_id: int
    story: str
    variant: str
    shares_url: str | None = None  # as in `WebItem`

    @property
    def identity(self) -> str:
        """Copies with the same identity make one card."""
        return f"{self.story}:{self.variant}"


class Viewer(NamedTuple):
    """What decides which rows of its feeds an account can see."""

    now: int  # Unix milliseconds
    histories: str  # a JSON list of its follows' keys


class Head(NamedTuple):
    """A feed's highest time and id. Rows may have gone since, so these are only upper bounds."""

    at: int
    id: int


_Id = namedtuple("_Id", "id")
_FeedHead = namedtuple("_FeedHead", "feed_id at id")
_Highest = namedtuple("_Highest", "shares items")


@dataclass(frozen=True, eq=False)
class Stream:
    """One of the two tables. In its SQL fragments, `x` is the share or item."""

    number: int
    table: str
    at: str
    story: str
    terms: str
    story_join: str
    owner: str  # an indexed column by which its copies are narrowed down
    shares_url: str
    current: str  # the condition that the viewer can see `x`
    repeated_by: str  # the condition that `y` is an earlier copy of `x`

    def heads(self, session: Session, feed_ids: Collection[int], after: int, through: int) -> dict[int, Head]:
        """The heads of the feeds that have rows with ids above `after`."""
        # The "+ 0" has the planner start from the new rows, and not from every feed.
        feed, id = (
            ("x.feed_id + 0", "x.id")
            if after and through - after < _FEW_ARRIVALS
            else ("x.feed_id", "x.id + 0")
        )
        sql = f"""SELECT {feed}, max({self.at}), max(x.id) FROM {self.table} x
            WHERE {feed} IN (NUMBERS(:feeds)) AND {id} > :after GROUP BY {feed}"""
        rows = _run(session, sql, _FeedHead, feeds=json.dumps(list(feed_ids)), after=after)
        return {feed_id: Head(at, id) for feed_id, at, id in rows}

    def newest(
        self,
        session: Session,
        marks: Mapping[int, int],
        through: int,
        before: Copy,
        count: int,
        viewer: Viewer,
        terms: Collection[str] = (),
        oldest: int = -END,
    ) -> list[Copy]:
        """`marks` has, for each feed, the id that its rows must be beyond. None is older than `oldest`."""
        if not marks:
            return []
        matching = "".join(f" AND ' ' || {self.terms} LIKE :term{number}" for number in range(len(terms)))
        sql = f"""SELECT {self._copy} FROM (
                SELECT x.id FROM PAIRS(:marks) AS m
                CROSS JOIN {self.table} x {self.story_join if terms else ""}
                WHERE x.feed_id = CAST(m.key AS BIGINT)
                    AND x.id + 0 > CAST(m.value AS BIGINT) AND x.id + 0 <= :through
                    AND {self.at} BETWEEN :oldest AND :at AND ({self.at} < :at OR x.id + 0 < :id)
                    AND {self.current}{matching}
                ORDER BY {self.at} DESC, x.id DESC LIMIT :count
            ) AS found CROSS JOIN {self.table} x {self.story_join} WHERE x.id = found.id"""
        # Among rows of the very same time, those of the lower stream come later.
        id = before.id if before.stream == self.number else END if self.number < before.stream else 0
        patterns = {f"term{number}": f"% {term}%" for number, term in enumerate(terms)}
        bounds = {"through": through, "oldest": oldest, "at": before.at, "id": id, "count": count}
        bounds |= viewer._asdict()
        return sorted(_run(session, sql, Copy, marks=json.dumps(marks), **bounds, **patterns), reverse=True)

    def copies(self, session: Session, stories: Collection[str], owners: str, viewer: Viewer) -> list[Copy]:
        """All of some stories' rows that `owners`, a JSON list of people or web feeds, have."""
        sql = f"""SELECT {self._copy} FROM {self.table} x {self.story_join}
            WHERE {self.story} IN (TEXTS(:stories))
                AND {self.owner} + 0 IN (NUMBERS(:owners)) AND {self.current}"""
        return _run(session, sql, Copy, stories=json.dumps(list(stories)), owners=owners, **viewer._asdict())

    def repeats(self, session: Session, ids: list[int], feeds: str, owners: str, through: int) -> set[int]:
        """Which of these rows duplicate an earlier row in `feeds`, whose owners are `owners`.

        It stops at the first, where loading a much-shared article's copies would take thousands of rows.
        """
        sql = f"""SELECT x.id FROM {self.table} x WHERE x.id IN (NUMBERS(:ids)) AND EXISTS (
            SELECT 1 FROM {self.table} y WHERE {self.repeated_by}
                AND {self.owner.replace("x.", "y.")} + 0 IN (NUMBERS(:owners))
                AND y.feed_id + 0 IN (NUMBERS(:feeds)) AND y.id + 0 <= :through)"""
        rows = _run(session, sql, _Id, ids=json.dumps(ids), feeds=feeds, owners=owners, through=through)
        return {id for (id,) in rows}

    def before_arrivals(self, session: Session, feed_ids: Collection[int], count: int, viewer: Viewer) -> int:
        """The id beyond which these feeds have `count` rows."""
        sql = f"""SELECT x.id FROM {self.table} x WHERE x.feed_id IN (NUMBERS(:feeds))
            AND {self.current} ORDER BY x.id + 0 DESC LIMIT 1 OFFSET :count"""
        rows = _run(session, sql, _Id, feeds=json.dumps(list(feed_ids)), count=count, **viewer._asdict())
        return int(rows[0][0]) if rows else 0

    @property
    def _copy(self) -> str:
        variant = f"coalesce(x.variant, '{NO_VARIANT}')"
        return f"{self.at}, {self.number}, x.id, x.feed_id, {self.story}, {variant}, {self.shares_url}"


SHARES = Stream(
    0,
    "shares",
    "x.shared_at",
    "a.key",
    "a.terms",
    "JOIN articles a ON a.id = x.article_id",
    "x.person_id",
    "NULL",
    "true",
    """y.article_id = x.article_id AND y.shared_at < x.shared_at AND y.title = x.title
        AND coalesce(y.variant, '') = coalesce(x.variant, '')""",
)
WEB_ITEMS = Stream(
    1,
    "web_items",
    "x.sort_at",
    "x.story",
    "x.terms",
    "",
    "x.feed_id",
    "x.shares_url",
    """(x.expires_at IS NULL OR x.expires_at > :now)
        AND (x.history IS NULL OR x.history IN (NUMBERS(:histories)))""",
    """y.story = x.story AND y.sort_at + 0 < x.sort_at AND y.variant = x.variant AND y.terms = x.terms
        AND y.expires_at IS NULL AND y.history IS NULL AND y.shares_url IS NULL""",
)
STREAMS = (SHARES, WEB_ITEMS)

TOP = Copy(END, 0, 0, 0, "", "")  # the place before every row


def highest_ids(session: Session) -> tuple[int, int]:
    """By stream. Writers take turns, so whatever arrives later has a higher one."""
    [(shares, items)] = _run(
        session, "SELECT (SELECT max(id) FROM shares), (SELECT max(id) FROM web_items)", _Highest
    )
    return shares or 0, items or 0


def _run(session: Session, sql: str, row: type[NamedTuple], **values: Any) -> list[Any]:
    return _prepared(sql, row, session.connection().dialect.name)(session, **values)


@cache
def _prepared(sql: str, row: type[NamedTuple], dialect: str) -> Prepared:
    """Lists and maps are passed as JSON, which each database unpacks in its own words."""
    unpacked = _UNPACKING.sub(lambda found: _UNPACKED[dialect][found[1]].format(found[2]), sql)
    names = [f"c{number}" for number in range(len(row._fields))]
    named = text(f"WITH answer ({', '.join(names)}) AS ({unpacked}) SELECT * FROM answer")
    return Prepared(named.columns(*map(column, names)), row)
