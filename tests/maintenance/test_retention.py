import threading
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import func, select

from app.accounts.credentials import Purpose, issue
from app.audit import CRAWLER, OPERATOR, Action, Actor, Channel, log_action
from app.db.base import Base
from app.directory.webhook import queue_notification
from app.feeds.previews import preview
from app.maintenance.cleanup import RETENTION, clean_up_if_due, enforce_retention
from app.models.accounts import Credential
from app.models.directory import CrawlRun, Person
from app.models.feeds import RobotsFile, WebFeed, WebItem
from app.models.moderation import AuditEntry, Notice, Report
from tests.harness import MODERATOR
from tests.maintenance.populated import BLOG, documents, live_in, serve_blog


def count(site, model):
    with site.hub.db.read() as session:
        return session.scalar(select(func.count()).select_from(model))


def after(site, model, **length):
    """How many rows are left once more time has passed."""
    site.wait(**length)
    enforce_retention(site.hub, threading.Event())
    return count(site, model)


def add(site, *rows):
    with site.hub.db.write() as session:
        session.add_all(rows)


def test_every_table_has_a_stated_retention():
    assert {model.__tablename__ for model in RETENTION} == set(Base.metadata.tables)


def test_the_manual_states_the_same():
    lines = (Path(__file__).parents[2] / "docs" / "deploying.md").read_text().splitlines()
    for model, rule in RETENTION.items():
        assert any(f"`{model.__tablename__}`" in line and f"| {rule.kept} |" in line for line in lines), model


def test_what_is_in_use_is_never_removed(site):
    live_in(site)
    before = documents(site)
    site.wait(days=3650)
    assert set(enforce_retention(site.hub, threading.Event())) == {"audit_log", "crawl_runs", "notices"}
    assert documents(site) == before


def test_items_stay_90_days_after_leaving_a_followed_feed(site):
    live_in(site)
    serve_blog(site.web, "second")
    site.wait(days=10)
    site.crawl()
    assert after(site, WebItem, days=89) == 2
    assert after(site, WebItem, days=2) == 1


def test_a_copy_that_nobody_follows_goes_with_its_items(site):
    serve_blog(site.web, "first")
    preview(site.hub, BLOG)
    assert after(site, WebFeed, hours=47) == 1
    assert after(site, WebFeed, hours=2) == 0
    assert count(site, WebItem) == 0


def test_but_not_while_its_publisher_asks_to_be_left_alone_or_it_is_being_read(site):
    in_five_days = site.now + timedelta(days=5)
    add(
        site,
        WebFeed(url=BLOG, created_at=site.now, read_at=site.now, next_read_at=in_five_days),
        WebFeed(url=BLOG + "2", created_at=site.now, holder=1, held_until=in_five_days),
    )
    assert after(site, WebFeed, days=4) == 2
    assert after(site, WebFeed, days=2) == 0


def test_credentials_and_robots_files_go_when_they_expire(site):
    user = site.account()
    with site.hub.db.write() as session:
        for purpose in Purpose:
            issue(session, user.id, purpose, site.now)
        session.add(RobotsFile(origin="https://blog.test", text="", expires_at=site.now + timedelta(hours=1)))
    assert (after(site, RobotsFile, minutes=59), after(site, RobotsFile, minutes=2)) == (1, 0)
    assert [after(site, Credential, days=days) for days in (0, 1, 29, 999)] == [3, 2, 1, 1]


def test_notices_runs_and_resolved_reports_go_in_time(site):
    site.admit(site.reader())
    about = {"kind": "person", "target": "a@b.test", "label": "A", "category": "spam", "created_at": site.now}
    add(site, Report(**about), Report(**about, resolved_at=site.now))
    assert (after(site, Notice, days=6), after(site, Notice, days=2)) == (1, 0)
    assert (after(site, CrawlRun, days=21), after(site, CrawlRun, days=2)) == (1, 0)
    assert [after(site, Report, days=days) for days in (148, 2, 999)] == [2, 1, 1]


def test_moderators_decisions_stay_for_good(site):
    with site.hub.db.write() as session:
        for actor in (MODERATOR, Actor(Channel.COMMAND_LINE, "root"), OPERATOR, CRAWLER):
            log_action(session, site.now, actor, Action.HID, "reader.one.test")
    assert [after(site, AuditEntry, days=days) for days in (364, 2, 9999)] == [4, 2, 2]
    with site.hub.db.read() as session:
        assert set(session.scalars(select(AuditEntry.actor))) == {"mod", "root"}


def test_a_rejected_servers_people_go_but_come_back_if_it_is_listed_after_all(site):
    rejected, pending = site.reader().share("ada"), site.reader("reader.two.test").share("bo")
    site.nudge(rejected)
    site.nudge(pending)
    site.rule("reject", rejected, "Not yet.")
    assert (after(site, Person, days=29), after(site, Person, days=2)) == (2, 1)
    assert site.status(rejected) == "rejected"
    site.rule("reopen", rejected)
    site.rule("approve", rejected)
    site.crawl()
    assert site.handles() == ["ada"]


def test_a_delisted_server_is_forgotten_after_a_year_and_a_suspended_one_never(site):
    left, suspended = live_in(site)
    left.record["listed"] = False
    site.nudge(left.publish())
    site.rule("suspend", suspended, "Spam.")
    after(site, Person, days=364)
    assert site.status(left) == "delisted"
    after(site, Person, days=2)
    assert (site.status(left), site.status(suspended)) == (None, "suspended")


def test_more_rows_than_one_batch_all_go(site, monkeypatch):
    monkeypatch.setitem(RETENTION, Notice, RETENTION[Notice]._replace(batch=2))
    add(site, *(Notice(created_at=site.now, send_at=site.now, text="Hello") for _ in range(5)))
    assert after(site, Notice, days=8) == 0


@pytest.mark.parametrize("jump", [timedelta(days=1), timedelta(days=-400)], ids=["a day on", "set back"])
def test_the_chores_run_once_a_day(site, jump):
    def tidy():
        with site.hub.db.write() as session:
            queue_notification(session, site.ago(days=999), "Stale")
        clean_up_if_due(site.hub, threading.Event())
        return count(site, Notice)

    assert tidy() == 0
    site.wait(hours=20)
    assert tidy() == 1
    site.now += jump
    assert tidy() == 0
