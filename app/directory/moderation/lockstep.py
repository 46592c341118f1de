"""The sets of domains that the last ranking found sharing the same articles, with servers and examples."""

from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.directory.browse.articles import articles_by_id
from app.directory.browse.servers import LISTED
from app.directory.stored_lists import LOCKSTEP, stored_list
from app.directory.trends.lockstep import Lockstep
from app.models.directory import Article, Server

_MOST_SERVERS = 20  # of one set


class Evidence(NamedTuple):
    found: Lockstep
    servers: list[str]
    examples: list[Article]


def lockstep_evidence(session: Session) -> list[Evidence]:
    sets = [Lockstep(*each) for each in stored_list(session, LOCKSTEP)]
    domains = {domain for each in sets for domain in each.domains}
    servers = session.execute(
        select(Server.name, Server.domain).where(Server.domain.in_(domains), LISTED)
    ).all()
    articles = articles_by_id(session, (id for each in sets for id in each.example_ids))
    return [
        Evidence(
            each,
            sorted(name for name, domain in servers if domain in each.domains)[:_MOST_SERVERS],
            [articles[id] for id in each.example_ids if id in articles],
        )
        for each in sets
    ]
