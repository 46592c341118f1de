"""What an earlier release stored after moves and redirects."""

import runpy

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import text

from app.db.schema import MIGRATIONS
from app.demo.reader_server import Shared
from app.feeds import quotas
from app.feeds.previews import preview
from tests.follower import FEED, Account, post, read_after, rss

NEW = "https://new.test/feed"
ADDED = (
    "web_feeds.in_directory",
    "web_items.shares_url",
    "web_items.history",
    "follows.histories",
    "hub_state.web_feed_bytes",
    "hub_state.subscription_bytes",
    "hub_state.web_feed_allowance",
)


def upgrade(site):
    """Drop the columns that tell histories and shares apart, and run the migration that adds them."""
    [path] = MIGRATIONS.glob("versions/*_histories_and_redirects.py")
    with site.hub.db.write() as session:
        session.execute(text("ALTER TABLE subscriptions RENAME TO follows"))
        session.execute(text("ALTER TABLE web_feeds RENAME COLUMN icon_due_at TO icon_sought_at"))
        for table, column in (name.split(".") for name in ADDED):
            session.execute(text(f"ALTER TABLE {table} DROP COLUMN {column}"))
        with Operations.context(MigrationContext.configure(session.connection())):
            runpy.run_path(str(path))["upgrade"]()
        session.execute(text("ALTER TABLE follows RENAME TO subscriptions"))
        session.execute(text("ALTER TABLE web_feeds RENAME COLUMN icon_sought_at TO icon_due_at"))


def test_items_that_moves_carried_go_back_to_those_who_followed_them(site, web):
    ada, bo, cy = (Account(site, name) for name in ("ada", "bo", "cy"))
    ada.follow(web.serve(FEED, rss(post("first"), post("all"))))
    for old, new, name, newcomer in ((FEED, NEW, "second", bo), (NEW, f"{NEW}2", "third", cy)):
        web.serve(old, status=301, Location=web.serve(new, rss(post("all"), post(name))))
        read_after(site, hours=1)
        site.wait(minutes=1)
        newcomer.follow(new)
    web.serve(f"{NEW}2", rss(post("fourth")))
    read_after(site, hours=1)
    upgrade(site)
    assert [sorted(each.headlines()) for each in (ada, bo, cy)] == [
        ["all", "first", "fourth", "second", "third"],
        ["all", "fourth", "second", "third"],
        ["all", "fourth", "third"],
    ]


def test_so_they_do_where_the_new_address_was_already_followed(site, web):
    ada, bo = Account(site, "ada"), Account(site, "bo")
    ada.follow(web.serve(FEED, rss(post("private"))))
    site.wait(minutes=1)
    bo.take_up(web.serve(NEW, status=404))
    read_after(site)
    web.serve(FEED, status=301, Location=web.serve(NEW, rss(post("own"))))
    site.wait(hours=1)
    ada.follow(FEED)
    upgrade(site)
    assert (ada.headlines(), bo.headlines()) == (["own", "private"], ["own"])


def test_a_feed_that_never_moved_keeps_its_past_for_all(site, web):
    ada, bo = Account(site, "ada"), Account(site, "bo")
    ada.follow(web.serve(FEED, rss(post("a"))))
    web.serve(FEED, rss(post("b")))
    read_after(site, hours=1)
    bo.follow(FEED)
    upgrade(site)
    assert ada.headlines() == bo.headlines() == ["b", "a"]


@pytest.mark.parametrize("fate", ["suspended", "left", "redirect ended"])
def test_shares_that_a_redirect_copied_are_not_shown(site, web, fate):
    ada, server = (
        Account(site, "ada"),
        site.reader().share("zoe", Shared("https://news.test/1", title="Zebras")),
    )
    ada.follow(web.serve(FEED, status=302, Location=server.feed_url("zoe")))
    if fate == "redirect ended":
        web.serve(FEED, rss())
        read_after(site, hours=1)
    site.nudge(server)
    site.rule("approve", server)
    if fate == "left":
        server.record["listed"] = False
        site.nudge(server.publish())
    else:
        site.rule("suspend", server, "Spam")
    upgrade(site)
    assert (ada.headlines(), "Zebras" in ada.everything_shown(FEED)) == ([], False)


def test_an_icon_that_may_show_a_secret_address_is_forgotten(site, web):
    for host, icon in (("a.test", "/favicon.ico"), ("b.test", "/members/SECRET/i.png")):
        links = (
            f'<link rel="icon" href="{icon}"><link rel="alternate" type="application/rss+xml" href="/feed">'
        )
        web.serve(f"https://{host}/feed", rss())
        preview(site.hub, web.serve(f"https://{host}/", f"<html>{links}"))
    upgrade(site)
    icons = [preview(site.hub, f"https://{host}/feed").get("iconUrl") for host in ("a.test", "b.test")]
    assert icons == ["https://a.test/favicon.ico", None]


def test_a_hub_that_held_more_than_the_default_total_loses_nothing(site, web, monkeypatch):
    ada = Account(site, "ada")
    ada.follow(web.serve(FEED, rss(*map(post, "abc"))))
    upgrade(site)
    monkeypatch.setattr(quotas, "DEFAULT_TOTAL_BYTES", 1000)
    quotas.trim_total(site.hub)
    assert len(ada.headlines()) == 3
