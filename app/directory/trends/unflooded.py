"""Reading the head of a list that one set of domains may have filled."""

from collections import Counter
from typing import Any

from sqlalchemy import Select
from sqlalchemy.orm import Session

from app.directory.trends.score import PLACES_PER_ROUND

_PASSES = 3


def without_floods(session: Session, best_first: Select[*tuple[Any, ...]], count: int) -> list[Any]:
    """The first rows, and then the first of others than the sets that had a round's worth of those.

    Each row has a `sharing_domains`, and begins with its own key.
    """
    owner = best_first.selected_columns.sharing_domains
    found: dict[Any, Any] = {}
    full: list[int] = []
    for _ in range(_PASSES):
        rows = session.connection().execute(best_first.where(owner.not_in(full)).limit(count)).all()
        found |= {row[0]: row for row in rows}
        taken = Counter(row.sharing_domains for row in rows)
        in_first_round = sum(min(size, PLACES_PER_ROUND) for size in taken.values())
        if len(rows) < count or in_first_round >= count // 2:
            break
        full += [domains for domains, size in taken.items() if size >= PLACES_PER_ROUND]
    return list(found.values())
