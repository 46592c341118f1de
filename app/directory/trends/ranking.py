"""Working out the rankings and storing them, so that no page view has to."""

from datetime import datetime
from itertools import product
from typing import Any

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from app.directory.shapes import article_shape
from app.directory.stored_lists import LANGUAGES, LOCKSTEP, store_lists
from app.directory.trends.lockstep import find_lockstep
from app.directory.trends.ranker import Ranker
from app.directory.trends.score import WINDOWS, Contender
from app.hub import Hub
from app.models.directory import CONTENDS, Article, Trend
from app.models.in_list import among
from app.models.interests import PersonLanguage
from app.models.state import hub_state, mark_changed

_Rankings = dict[tuple[str, str, bool], list[Contender]]  # by window, language and `most_shared`


def store_rankings(hub: Hub) -> None:
    now = hub.now()
    with hub.db.read() as session:
        generation = hub_state(session).generation
        languages = set(filter(None, session.scalars(select(Article.language).where(CONTENDS).distinct())))
        rankings: _Rankings = {}
        for name, window in WINDOWS.items():
            ranker = Ranker(session, window, now)
            for language, most_shared in product(("", *languages), (False, True)):
                rankings[name, language, most_shared] = ranker.rank(language, most_shared)
        lockstep = find_lockstep(ranker.scored.values())  # of the longest window
        offered = _languages_offered(session, rankings)
    with hub.db.write() as session:
        state = hub_state(session)
        if state.ranked_generation > generation:
            return  # it would bring back whatever a later ranking has left out
        state.ranked_generation, state.published_at = generation, now
        session.flush()
        _store(session, rankings, now)
        store_lists(session, LOCKSTEP, {"": lockstep}, now)
        store_lists(session, LANGUAGES, {"": offered}, now)
        mark_changed(session)


def trend_values(place: int, contender: Contender) -> dict[str, Any]:
    return {
        "place": place,
        "article_id": contender.article_id,
        "people_count": contender.people,
        "server_count": contender.servers,
        "domain_count": len(contender.domains),
        "last_shared_at": contender.last_shared_at,
    }


def _languages_offered(session: Session, rankings: _Rankings) -> list[tuple[str, int]]:
    """Those that someone often shares in or that have a ranking, with their numbers of people, most first."""
    counts = {language: 0 for (_, language, _), ranking in rankings.items() if language and ranking}
    people = select(PersonLanguage.language, func.count()).group_by(PersonLanguage.language)
    counts |= dict(session.execute(people).all())
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


def _store(session: Session, rankings: _Rankings, now: datetime) -> None:
    connection = session.connection()
    ids = {each.article_id for ranking in rankings.values() for each in ranking}
    columns = Article.id, Article.url, Article.title, Article.excerpt, Article.image_url, Article.language
    found = connection.execute(select(*columns, Article.visible).where(among(Article.id, ids)))
    articles = {article.id: article for article in found if article.visible}
    rows, documents = [], {window: dict[str, list[Any]]() for window in WINDOWS}
    for (window, language, most_shared), ranking in rankings.items():
        ranking = [each for each in ranking if each.article_id in articles]
        which = {"window": window, "language": language, "most_shared": most_shared}
        rows += [which | trend_values(place, each) for place, each in enumerate(ranking, start=1)]
        if not most_shared:
            documents[window][language] = [
                article_shape(
                    each.key,
                    articles[each.article_id],
                    each.people,
                    each.servers,
                    articles[each.article_id].language,
                )
                for each in ranking
            ]
    connection.execute(delete(Trend))
    if rows:
        connection.execute(insert(Trend), rows)
    for window, by_language in documents.items():
        store_lists(session, window, by_language, now)
