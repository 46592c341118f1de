"""A ranking, narrowed by whatever a visitor, a feed or an agent asked for."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from app.directory.browse.articles import articles_by_id, trends_of
from app.directory.trends.ranker import Ranker
from app.directory.trends.ranking import trend_values
from app.directory.trends.score import DEFAULT_WINDOW, WINDOWS
from app.models.directory import Trend


@dataclass(frozen=True)
class Ranking:
    window: str = DEFAULT_WINDOW
    language: str = ""
    most_shared: bool = False
    publisher: str = ""

    @property
    def parameters(self) -> dict[str, str]:
        order = "shared" if self.most_shared else ""
        return {"window": self.window, "language": self.language, "order": order, "publisher": self.publisher}

    def trends(self, session: Session, now: datetime) -> list[Trend]:
        """Publishers are too many to store a ranking for each, so theirs is worked out when asked for."""
        if not self.publisher:
            return trends_of(session, self.window, None, self.language, self.most_shared)
        placed = Ranker(session, WINDOWS[self.window], now).rank(
            self.language, self.most_shared, self.publisher
        )
        articles = articles_by_id(session, (each.article_id for each in placed))
        which = {"window": self.window, "language": self.language, "most_shared": self.most_shared}
        return [
            Trend(**which, **trend_values(place, each), article=articles[each.article_id])
            for place, each in enumerate(placed, start=1)
        ]
