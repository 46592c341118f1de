"""The publish step, run after changes and every few minutes: health and windows move with the clock."""

from datetime import timedelta

from app.directory.aging import age_servers
from app.directory.trends.articles import settle_articles
from app.directory.trends.ranking import store_rankings
from app.hub import Hub
from app.models.state import hub_state

PUBLISH_EVERY = timedelta(minutes=4)  # with a tick each minute, nothing lags by more than five


def publish(hub: Hub) -> None:
    with hub.db.write() as session:
        age_servers(session, hub.now())
    settle_articles(hub)
    store_rankings(hub)


def publish_if_due(hub: Hub) -> None:
    with hub.db.read() as session:
        last = hub_state(session).published_at
    if last is None or not timedelta() <= hub.now() - last < PUBLISH_EVERY:
        publish(hub)
