"""Every query behind a page uses an index, and their number does not grow with the data."""

import re

import pytest

from app.db.base import Base
from app.demo.network import publish_web_feeds
from app.demo.reader_server import Shared
from app.timeline.follow import follow
from tests.web.sample_site import TIDES, public_paths, small_network

MOST_QUERIES = 30
# Their size is fixed, or bounded by what moderators type.
SMALL_TABLES = {"hub_state", "documents", "reason_presets", "restrictions"}
# Walking all of one of these, even by an index, would grow with the network's activity.
LARGE_TABLES = {
    "people",
    "shared_feeds",
    "shares",
    "articles",
    "topics",
    "article_topics",
    "person_topics",
    "person_languages",
    "web_feeds",
    "web_items",
    "subscriptions",
    "person_follows",
    "departed_shares",
    "credentials",
}


def is_the_pages_own(sql):
    """The cache asks for the generation twice a second, whatever is requested."""
    return sql.lstrip().startswith(("SELECT", "WITH")) and not sql.startswith("SELECT hub_state.generation")


@pytest.fixture
def tour(site, web):
    """A signed-in moderator, whom the cache never serves a page, and every page that they can see."""
    network, moderator = small_network(site), site.signed_in(moderator=True)
    site.nudge(site.reader("reader.new.test"))
    site.client.post(f"/report/server/{network.one.name}", data={"category": "spam"})
    for address in (*publish_web_feeds(web, site.now), network.one.feed_url("alice")):
        follow(site.hub, 1, address)
    moderator.get("/reading")
    paths = [*public_paths(network), "/search?q=alice", "/servers?order=name", "/servers?order=newest"]
    paths += [f"/people?order={order}&server={network.one.name}" for order in ("active", "name", "newest")]
    paths += [
        "/people?order=newest",
        "/reading",
        "/reading?cursor=9999999999999-1-1-999999.999999.999999",
        "/reading?only=new",
        "/reading?q=tide",
        "/reading/addresses",
        "/reading/popular",
        "/reading/feeds",
        "/reading/progress",
    ]
    paths += [
        "/account",
        "/admin",
        "/admin?view=listed",
        "/admin?view=flagged",
        f"/admin/servers/{network.one.name}",
    ]
    paths += [
        f"/admin/{name}"
        for name in (
            "reports",
            "hidden",
            "log?target=one.test",
            "log?actor=mod",
            f"people/alice@{network.one.name}",
            f"articles/{network.key}",
            "health",
            "rules",
            "accounts",
        )
    ]

    def queries_by_path():
        found = {}
        for path in paths:
            with site.recording() as sent:
                assert moderator.get(path).status_code == 200, path
            found[path] = [(sql, parameters) for sql, parameters in sent if is_the_pages_own(sql)]
        return found

    return network, queries_by_path


@pytest.mark.sqlite_only
def test_no_query_scans_a_table(site, tour):
    faults = set()
    with site.hub.db.engine.connect() as connection:
        for path, queries in tour[1]().items():
            for statement, parameters in queries:
                steps = [
                    row[3]
                    for row in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters)
                ]
                for step in steps:
                    verb, table = re.sub(r"_\d+\b", "", f"{step} -").split()[:2]
                    if table not in Base.metadata.tables or table in SMALL_TABLES:
                        continue
                    scans = verb == "SCAN" and ("INDEX" not in step or table in LARGE_TABLES)
                    # Starting from "everything visible" is a scan too, unless it is in order and stops early.
                    sorts_all = step.endswith("(visible=?)") and (
                        "LIMIT" not in statement or "TEMP B-TREE" in str(steps)
                    )
                    if scans or sorts_all or "AUTOMATIC" in step:
                        faults.add(f"{path}: {step}")
    assert faults == set()


@pytest.mark.postgres_only
@pytest.mark.parametrize("query", ["tide comet", "this is what they have said"])
def test_a_search_for_common_words_does_not_test_every_article(site, monkeypatch, query):
    monkeypatch.setattr("app.models.fulltext._MANY_MATCHES", 100)
    monkeypatch.setattr("app.directory.browse.search.CANDIDATES", 20)
    server = site.reader()
    for word in ("tide", "comet"):
        # The planner makes no estimate from fewer than 100 different words.
        titles = (f"This is what they have said of {word} {n % 150}" for n in range(1500))
        server.share(word, *(Shared(f"https://news.test/{word}{n}", title=t) for n, t in enumerate(titles)))
    site.admit(server)
    with site.hub.db.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM ANALYZE")
        with site.recording() as sent:
            assert ("Nothing matches" in site.client.get(f"/search?q={query}").text) == ("tide" in query)
        steps = [
            step
            for sql, parameters in sent
            if "article_terms" in sql
            for step in connection.exec_driver_sql(f"EXPLAIN ANALYZE {sql}", parameters).scalars()
        ]
    counts = re.findall(r"(?:on article_terms .*actual .*rows=|Removed by Filter: )(\d+)", "\n".join(steps))
    assert max(map(int, counts)) <= 100


def test_the_number_of_queries_does_not_grow(site, tour):
    network, queries_by_path = tour
    before = {path: len(queries) for path, queries in queries_by_path().items()}
    shares = [Shared(f"https://news.test/{number}", site.ago(hours=3), "Tides") for number in range(6)]
    others = [
        site.reader(f"reader.more{number}.test").share(
            "alice", Shared(TIDES, title="Why the tide is late"), *shares
        )
        for number in range(4)
    ]
    for handle in ("alice", "eve", "fay"):
        network.one.share(handle, *shares, basename="tag-more")
    site.admit(*others)
    site.crawl(force=True)
    for server in others:
        follow(site.hub, 1, server.feed_url("alice"))
        site.nudge(site.reader(f"new.{server.name}"))
    site.crawl()
    after = {path: len(queries) for path, queries in queries_by_path().items()}
    assert {path: count for path, count in after.items() if count > min(before[path], MOST_QUERIES)} == {}


@pytest.mark.sqlite_only
def test_a_timeline_finds_each_rows_subscription_by_its_feed(site, tour):
    """Otherwise it goes through all of the account's subscriptions for every copy."""
    found = tour[1]()
    with site.hub.db.engine.connect() as connection:
        for path in ("/reading", "/reading?only=new", "/reading?q=tide"):
            queries = [query for query in found[path] if "UNION ALL" in query[0]]
            for statement, parameters in queries:
                plan = [
                    row[-1]
                    for row in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters)
                ]
                steps = [step for step in plan if re.match(r"\w+ subscriptions", step)]
                assert steps, path
                assert [step for step in steps if not re.search(r"feed_id=\?|newest_at|_unread", step)] == []
            assert queries, path
